_target_: sim.laws.noise.student_t
_label_: Student t
df: 3
