title: The lasso against the elastic net
aim: Re-run examples 1 and 2 of Zou and Hastie (2005), tuned on a validation set.

n: 20
p: 8
sigma: 3
design: toeplitz
scenarios:
  sparse: {truth: {values: {coef: [3, 1.5, 0, 0, 2]}}, _label_: Example 1}
  dense: {truth: sparse, sparsity: 8, signal: 0.85, _label_: Example 2}

methods:
  lasso: &tuned
    _target_: net.elastic_net
    l1: {_log_: [0.001, 1, 16]}
    _choose_: validation
    _criterion_: squared
  elastic_net: {<<: *tuned, _label_: elastic net, l2: [0, 0.01, 0.1, 1, 10, 100]}
  ridge: {<<: *tuned, l1: 0, l2: {_log_: [0.001, 100, 16]}, rescale: false}
metrics: [model_error]
replicates: 100

tables:
  medians: {rows: method, columns: scenario, metrics: model_error, statistic: median, digits: 2}
figures:
  spread: {kind: box, metric: model_error, x: scenario}
