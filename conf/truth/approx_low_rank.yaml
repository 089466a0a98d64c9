_target_: sim.laws.truth.approx_low_rank
_label_: approximately low rank
decay: 2
