_target_: sim.metrics.model_se
