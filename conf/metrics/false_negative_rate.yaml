_target_: sim.metrics.false_negative_rate
