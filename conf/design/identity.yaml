_target_: sim.laws.design.identity
_label_: all entries
