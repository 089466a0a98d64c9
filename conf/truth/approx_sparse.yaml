_target_: sim.laws.truth.approx_sparse
_label_: approximately sparse
decay: 2
