_target_: sim.laws.contamination.none
_label_: no outliers
epsilon: 0
