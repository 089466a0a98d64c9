_target_: sim.laws.noise.rademacher
_label_: Rademacher
