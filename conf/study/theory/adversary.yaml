title: An adversary who sees the features
aim: Show the ε log(1/ε) term of the rate, and the fraction of outliers at which each loss breaks down.

truth: sparse
design: gaussian
noise: gaussian
contamination: adversary
n: 8000
p: 8
sparsity: 3
epsilon: [0, 0.0025, 0.005, 0.01, 0.02, 0.03, 0.04, 0.07, 0.1, 0.13, 0.16, 0.19, 0.22, 0.25]
signal: 10
magnitude: 1000
sigma: 1

methods: [sorted_huber, huber, huber_classical]
replicates: 60

figures:
  rate:
    x: epsilon
    series: method
    x_max: 0.04
    rates:
      - formula: c1*sqrt(sparsity*log(2*p/sparsity)/n) + c2*epsilon*log(1/epsilon)
        per: sigma
        where: {method: sorted_huber, contamination: adversary}
  breakdown: {x: epsilon, series: method, y_scale: log}
