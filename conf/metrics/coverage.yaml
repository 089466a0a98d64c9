_target_: sim.metrics.coverage
