_target_: sim.laws.truth.values
_label_: given values
