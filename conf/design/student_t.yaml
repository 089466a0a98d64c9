_target_: sim.laws.design.student_t
_label_: Student t
df: 3
