_target_: sim.laws.noise.gaussian
_label_: normal
