_target_: sim.metrics.bias
