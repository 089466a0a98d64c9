_target_: sim.laws.noise.lognormal
_label_: log-normal
sdlog: 1
