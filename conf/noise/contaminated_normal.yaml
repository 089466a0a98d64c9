_target_: sim.laws.noise.contaminated_normal
_label_: contaminated normal
probability: 0.1
inflation: 3
