title: Intervals and tests beside outliers
aim: Measure the coverage, length, size and power of debiased estimates, and find where outliers break them.

truth: sparse_random
design: toeplitz
noise: gaussian
n: 120
p: 150
sparsity: 5
signal: 0.6
sigma: 1
epsilon: [0, 0.05, 0.1, 0.2]

scenarios:
  gross: {contamination: shift, magnitude: 50, _label_: Gross (50σ)}
  moderate: {contamination: shift, magnitude: 4, _label_: Moderate (4σ)}
  adversary: {contamination: adversary, magnitude: 4, _label_: Adversary (4σ)}

methods: [debiased, debiased_lasso]
metrics:
  coverage: {among: support}
  interval_length: {}
  size: {_base_: rejection_rate, among: "null", _label_: Size}
  power: {_base_: rejection_rate, among: support, _label_: Power}
replicates: 80

figures:
  coverage: {metric: coverage, x: epsilon, series: method, columns: scenario}
  length: {metric: interval_length, x: epsilon, series: method, columns: scenario, y_scale: log}
  size: {metric: size, x: epsilon, series: method, columns: scenario, nominal: 0.05}
  power: {metric: power, x: epsilon, series: method, columns: scenario}
