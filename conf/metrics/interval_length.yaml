_target_: sim.metrics.interval_length
