title: Low rank plus sparse, with outliers
aim: Test that both parts are recovered despite outliers, with fewer labels than entries (n = 300) and with more.

truth: low_rank_sparse
design: gaussian
noise: gaussian
contamination: shift
n: [300, 900]
d1: 20
d2: 20
rank: 1
sparsity: 4
epsilon: [0, 0.05, 0.1, 0.15, 0.2]
signal: 5
spikiness: 0.5
magnitude: 50
sigma: 1

methods:
  sorted_huber: {bound: max_norm}
  least_squares: {bound: max_norm}
  zero: {}
metrics: [squared_error_low_rank, squared_error_sparse, support_recall, outlier_recall]
replicates: 40

figures:
  rmse:
    x: epsilon
    series: method
    columns: n
    y_scale: log
  low_rank: {metric: rmse_low_rank, x: epsilon, series: method, columns: n, y_scale: log}
