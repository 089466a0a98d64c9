title: Sorted Huber against Huber, at the theory's tuning
aim: Compare the losses as the fraction of outliers grows, between least squares and a fit to the clean labels.

truth: sparse
design: gaussian
noise: gaussian
contamination: shift
n: 1000
p: 100
sparsity: 25
epsilon: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4]
signal: 10
magnitude: 50
sigma: 1

methods: [sorted_huber, huber, huber_classical, least_squares, clean]
metrics: [prediction_error, support_precision, support_recall, outlier_precision, outlier_recall]
replicates: 200

figures:
  rmse:
    x: epsilon
    series: method
    y_scale: log
  difference:
    kind: difference
    baseline: sorted_huber
    x: epsilon
    where: {method: [huber, huber_classical]}
