_target_: sim.laws.design.file
_label_: from a file
