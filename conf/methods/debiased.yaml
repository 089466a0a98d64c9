_target_: sim.methods.inference.debiased
_label_: debiased, outliers set aside
