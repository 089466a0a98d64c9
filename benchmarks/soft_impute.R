# Rscript soft_impute.R FILE D1 D2 RANK LAMBDA TARGET SECONDS
# Prints the seconds of softImpute at its loosest threshold that reaches the target objective, or
# Inf if a run takes more than SECONDS without.
suppressMessages(library(softImpute))
given <- commandArgs(TRUE)
number <- as.numeric(given[-1])
entries <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), ncol = 3)
rows <- entries[, 1] + 1
cols <- entries[, 2] + 1
x <- new("Incomplete", Matrix::sparseMatrix(rows, cols, x = entries[, 3], dims = number[1:2]))
for (threshold in 10^-(5:14)) {
  set.seed(0)
  seconds <- system.time(
    fit <- softImpute(x, number[3], number[4], "als", threshold, maxit = 1e5)
  )[["elapsed"]]
  objective <- sum((entries[, 3] - impute(fit, rows, cols))^2) / 2 + number[4] * sum(fit$d)
  if (objective <= number[5]) break
  if (seconds > number[6]) {
    seconds <- Inf
    break
  }
}
cat(seconds)
