_target_: sim.metrics.false_positive_rate
