suppressMessages(library(robustHD))

# Reweighted sparse least trimmed squares from robustHD, from 50 random starts, at the best of
# three levels by BIC.
sparse_lts <- function(X, y) {
  fit <- sparseLTS(X, y, c(0.2, 0.1, 0.05), mode = "fraction", nsamp = c(50, 5), use.Gram = FALSE)
  list(coef = coef(fit)[-1], intercept = coef(fit)[1])
}
