title: Low-rank trace regression with outliers
aim: Show how the error of sorted Huber with the nuclear norm depends on the fraction of outliers and on the rank.

truth: low_rank
design: gaussian
noise: gaussian
contamination: shift
n: 1000
d1: 10
d2: 10
rank: [1, 2, 3]
epsilon: [0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
signal: 10
magnitude: 50
sigma: 1

methods: [sorted_huber]
metrics: [prediction_error, estimated_rank, outlier_precision, outlier_recall]
replicates: 200

figures:
  rmse:
    x: epsilon
    series: rank
