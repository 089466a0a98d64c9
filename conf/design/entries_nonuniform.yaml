_target_: sim.laws.design.entries_nonuniform
_label_: unevenly sampled entries
ratio: 3
