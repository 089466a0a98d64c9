_target_: sim.metrics.empirical_se
