_target_: sim.methods.rivals.least_absolute_deviations
_label_: least absolute deviations
