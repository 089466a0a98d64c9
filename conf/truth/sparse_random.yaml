_target_: sim.laws.truth.sparse_random
_label_: sparse at random
