_target_: sim.laws.design.entries
_label_: sampled entries
