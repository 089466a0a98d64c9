_target_: sim.methods.inference.debiased_lasso
_label_: debiased lasso
