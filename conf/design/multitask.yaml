_target_: sim.laws.design.multitask
_label_: multi-task
