_target_: sim.laws.contamination.leverage
_label_: leverage points
location: 10
scale: 1
