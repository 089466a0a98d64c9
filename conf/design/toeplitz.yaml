_target_: sim.laws.design.toeplitz
_label_: Toeplitz
rho: 0.5
