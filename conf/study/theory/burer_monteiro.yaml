title: A bound on the rank in place of the nuclear norm
aim: Compare the Burer–Monteiro estimator with the convex one in accuracy and in time, also with outliers, a sparse part and a wrong rank.

contamination: shift
magnitude: 50
rank: [1, 2, 4]
epsilon: [0, 0.1, 0.2]
scenarios:
  completion: {truth: low_rank, design: entries, d1: 40, d2: 40, n: 2400, signal: 40}
  trace: {truth: low_rank, d1: 12, d2: 12, n: 500, signal: 2, _label_: trace regression}
  decomposition:
    {truth: low_rank_sparse, d1: 12, d2: 12, n: 500, sparsity: 5, signal: 2, spikiness: 1}
  large:
    {truth: low_rank, design: entries, d1: 500, d2: 500, n: 50000, signal: 500, rank: 2,
     epsilon: 0.1, _label_: large completion}

methods:
  sorted_huber: {_label_: convex}
  burer_monteiro: {}
  two_step: {}
  too_low: {_base_: burer_monteiro, _label_: rank r − 1, rank: rank - 1}
  too_high: {_base_: burer_monteiro, _label_: rank r + 1, rank: rank + 1}
metrics: [relative_error, estimated_rank]
replicates: 20

figures:
  by_rank: &errors
    metric: mse
    x: rank
    columns: scenario
    where:
      scenario: [completion, trace, decomposition]
      method: [sorted_huber, burer_monteiro, two_step]
      epsilon: 0.1
    y_scale: log
    share_y: false
  by_epsilon:
    <<: *errors
    x: epsilon
    where: {scenario: [completion, trace, decomposition], method: [sorted_huber, burer_monteiro, two_step], rank: 2}
  cost:
    kind: tradeoff
    metric: relative_error
    x_metric: seconds
    statistic: median
    columns: scenario
    where: {rank: 2, epsilon: 0.1, method: [sorted_huber, burer_monteiro, two_step]}
tables:
  wrong_rank:
    rows: [scenario, epsilon]
    metrics: relative_error
    statistic: median
    where: {rank: 2}
    digits: 2
    spread: none
  stationary: {rows: [scenario, epsilon], metrics: stationary, where: {rank: 2}, digits: 2, spread: none}
