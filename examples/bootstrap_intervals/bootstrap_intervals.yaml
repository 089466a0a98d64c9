title: Resampling intervals when p/n is large
aim: Re-run Tables A-1 and A-6 of El Karoui and Purdom (2018), for least squares.

factors: {kappa: [0.1, 0.3, 0.5]}
n: 500
p: kappa * n
sparsity: 0

methods:
  bootstrap: {_target_: resampling.residual_bootstrap, _label_: Residual bootstrap}
  jackknife: {_target_: resampling.jackknife, _label_: Jackknife}
metrics:
  miss: {_base_: rejection_rate, among: 0, _better_: 0.05, _label_: Share of intervals that miss}
replicates: 1000

tables:
  misses: {rows: kappa, metrics: miss, digits: 3}
figures:
  miss: {metric: miss, x: kappa}
