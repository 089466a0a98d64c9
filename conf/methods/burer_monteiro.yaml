_target_: sim.methods.fixed_rank.burer_monteiro
_label_: Burer–Monteiro
