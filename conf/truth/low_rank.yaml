_target_: sim.laws.truth.low_rank
_label_: low rank
