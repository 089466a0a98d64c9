title: Exact recovery by principal component pursuit
aim: Re-run Table I and Figure 1 of Candès, Li, Ma and Wright (2011).

factors: {rank_share: 0.05}
truth: {_target_: recovery.gaussian_factors}
design: identity
noise: none
contamination: random_sign
magnitude: 1
d2: d1
rank: rank_share * d1
scenarios:
  table: {d1: 500, epsilon: [0.05, 0.1]}
  diagram:
    d1: 200
    rank_share: [0.05, 0.1, 0.2, 0.3]
    epsilon: [0, 0.04, 0.08, 0.12, 0.16, 0.2, 0.24, 0.28, 0.32, 0.36, 0.4]

methods: [pcp]
metrics:
  relative_error: {}
  estimated_rank: {threshold: 1e-4}
  spikes: {_target_: recovery.spikes, _label_: Spikes found}
replicates: 3
max_iter: 5000  # right on the boundary, a fit may never be certified

tables:
  recovery:
    where: {scenario: table}
    rows: epsilon
    metrics: [estimated_rank, spikes, relative_error]
    spread: none
figures:
  diagram:
    kind: heatmap
    where: {scenario: diagram}
    metric: relative_error
    below: 1e-3
    x: rank_share
    y: epsilon
    labels: {rank_share: Rank / n}
