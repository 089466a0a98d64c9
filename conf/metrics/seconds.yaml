_target_: sim.metrics.seconds
