title: Clean data, vertical outliers and leverage points
aim: Compare sparse estimators in the setting of Alfons, Croux and Gelper (2013).

n: 100
p: 1000
truth: {values: {coef: [1.5, 0.5, 0, 1, 0, 0, 1.5, 0, 0, 0, 1]}}
design: toeplitz
sigma: 0.5
magnitude: 20
scenarios:
  clean: {epsilon: 0, _label_: Clean}
  vertical: {epsilon: 0.1, _label_: Vertical outliers}
  leverage: {epsilon: 0.1, contamination: {leverage: {location: 50}}, _label_: Leverage points}

methods:
  lasso:
    {_base_: least_squares, _label_: Lasso, penalty: l1, fit_intercept: true,
     lam: {_log_: [0.3, 100, 12]}, _choose_: cv}
  sorted_huber: {fit_intercept: true, lam: {_log_: [0.2, 5, 8]}, _choose_: cv}
  regressor: {_target_: solvers.estimators.SortedHuberRegressor, _label_: SortedHuberRegressor}
  sparse_lts: {_target_: "rival.R:sparse_lts", _label_: Sparse LTS}
metrics: [root_test_error, false_positive_rate, false_negative_rate]
replicates: 10

tables:
  comparison:
    rows: [scenario, method]
    metrics: [root_test_error, false_positive_rate, false_negative_rate]
    digits: {root_test_error: 2, false_positive_rate: 3, false_negative_rate: 2}
figures:
  spread: {kind: box, metric: root_test_error, x: scenario}
