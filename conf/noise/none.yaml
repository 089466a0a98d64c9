_target_: sim.laws.noise.none
_label_: no noise
sigma: 0
