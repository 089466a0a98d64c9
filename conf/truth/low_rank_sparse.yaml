_target_: sim.laws.truth.low_rank_sparse
_label_: low rank + sparse
