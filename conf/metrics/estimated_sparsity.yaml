_target_: sim.metrics.estimated_sparsity
