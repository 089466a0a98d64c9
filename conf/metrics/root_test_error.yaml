_target_: sim.metrics.root_test_error
