_target_: sim.metrics.model_error
