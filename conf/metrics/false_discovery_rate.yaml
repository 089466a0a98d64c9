_target_: sim.metrics.false_discovery_rate
