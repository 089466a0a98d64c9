_target_: sim.metrics.rejection_rate
