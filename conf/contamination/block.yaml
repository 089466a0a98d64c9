_target_: sim.laws.contamination.block
_label_: block of outliers
