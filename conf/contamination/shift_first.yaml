_target_: sim.laws.contamination.shift_first
_label_: first labels shifted
