title: SLOPE controls the false discovery rate
aim: Check the bound of Bogdan, van den Berg, Sabatti, Su and Candès (2015) on an orthogonal design.

factors: {q: 0.1}
p: 5000
sparsity: [50, 500, 1500, 2500]
signal: 5 * sqrt(2 * log(p))
design: {_target_: slope.orthogonal}

methods:
  slope: {_target_: slope.benjamini_hochberg, _label_: SLOPE}
metrics: [false_discovery_rate]
replicates: 200

figures:
  fdr:
    metric: false_discovery_rate
    x: sparsity
    x_scale: linear
    nominal: 0.1
    rates: [{formula: q * (p - sparsity) / p}]
