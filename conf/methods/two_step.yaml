_target_: sim.methods.fixed_rank.two_step
_label_: two-step
