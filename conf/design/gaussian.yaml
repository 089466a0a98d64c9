_target_: sim.laws.design.gaussian
_label_: normal
