_target_: sim.laws.contamination.cellwise
_label_: cellwise outliers
