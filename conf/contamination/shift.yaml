_target_: sim.laws.contamination.shift
_label_: shifted labels
