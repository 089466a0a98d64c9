_target_: sim.metrics.test_error
