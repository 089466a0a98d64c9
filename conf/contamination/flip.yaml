_target_: sim.laws.contamination.flip
_label_: flipped signs
