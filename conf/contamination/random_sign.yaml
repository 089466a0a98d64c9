_target_: sim.laws.contamination.random_sign
_label_: shifts of random sign
