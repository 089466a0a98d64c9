title: Sparse regression with outliers
aim: Show how the error of sorted Huber with SLOPE depends on the fraction of outliers and on the sparsity.

truth: sparse
design: gaussian
noise: gaussian
contamination: shift
n: 1000
p: 100
sparsity: [5, 15, 25]
epsilon: [0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
signal: 10
magnitude: 50
sigma: 1

methods: [sorted_huber]
metrics: [prediction_error, support_precision, support_recall, outlier_precision, outlier_recall]
replicates: 200

figures:
  rmse:
    x: epsilon
    series: sparsity
