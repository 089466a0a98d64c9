title: The risk of Huber regression when p/n is large
aim: Compare the error with the limit of El Karoui, Bean, Bickel, Lim and Yu (2013).

factors: {kappa: [0.1, 0.3, 0.5]}
n: 500
p: kappa * n

methods:
  huber_classical: {lam: 0}
metrics:
  limit: {_target_: risk.limit, _label_: Limit}
replicates: 200

tables:
  risk: {rows: kappa, metrics: [rmse, limit], digits: 3}
figures:
  spread: {kind: box, x: kappa}
