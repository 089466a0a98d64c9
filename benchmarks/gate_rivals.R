# Usage: Rscript gate_rivals.R METHOD FILE...
# Each file holds the doubles n, p, y and X by columns. It is overwritten with the seconds taken,
# the share of labels rejected, the intercept and the coefficients, or with NaN if the method fails.
arguments <- commandArgs(trailingOnly = TRUE)

lmrob <- function(X, y, ...) {
  fit <- robustbase::lmrob(y ~ X, ...)
  c(mean(fit$rweights < 0.1 / length(y)), replace(coef(fit), is.na(coef(fit)), 0))
}

sparse_lts <- function(X, y, lambda) {
  fit <- robustHD::sparseLTS(X, y, lambda = lambda, mode = "fraction")
  c(mean(weights(fit) == 0), coef(fit))
}

methods <- list(
  "lmrob" = function(X, y) lmrob(X, y, setting = "KS2014"),
  "lmrob, default" = lmrob,
  "sparseLTS" = function(X, y) sparse_lts(X, y, c(0.2, 0.1, 0.05, 0.02)),
  "sparseLTS, one level" = function(X, y) sparse_lts(X, y, 0.05)
)
invisible(loadNamespace(if (startsWith(arguments[1], "lmrob")) "robustbase" else "robustHD"))

for (file in arguments[-1]) {
  numbers <- readBin(file, "double", file.size(file) / 8)
  n <- numbers[1]
  table <- matrix(numbers[-(1:2)], n)
  set.seed(1)
  start <- proc.time()
  result <- tryCatch(
    suppressWarnings(methods[[arguments[1]]](table[, -1, drop = FALSE], table[, 1])),
    error = function(error) rep(NaN, numbers[2] + 2)
  )
  writeBin(unname(c(sum((proc.time() - start)[1:2]), result)), file)
}
