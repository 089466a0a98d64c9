_target_: sim.laws.design.rademacher
_label_: Rademacher
