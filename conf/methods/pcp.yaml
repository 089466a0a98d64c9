_target_: sim.methods.rivals.principal_component_pursuit
_label_: principal component pursuit
