"""Methods written in R, run by a real R."""

import importlib.util
import shutil
from pathlib import Path

import numpy as np
import pytest

from sim import ConfigError

pytestmark = pytest.mark.skipif(
    not (shutil.which("Rscript") and importlib.util.find_spec("rpy2")), reason="needs R and rpy2"
)
ONLY = "methods=[] epsilon=0 +methods.r._target_=rival.R:fit"


def test_an_r_function_gets_the_data_and_its_options_and_returns_results(lab):
    lab.write(
        "rival.R",
        """
        # Least squares, by lm.
        fit <- function(X, y, sigma, shrink.by = 1, kind = "a", flag = FALSE) {
          stopifnot(sigma == 2, kind == "é", flag)
          if (shrink.by == 2) warning("careful")
          model <- lm(y ~ X)
          list(coef = coef(model)[-1] / shrink.by, intercept = coef(model)[1],
               se = c(NA, summary(model)$coefficients[-(1:2), 2]), outliers = abs(resid(model)) > 9,
               df = model$df.residual, good = TRUE)
        }
        """,
    )
    words = "sigma=2 methods.r.shrink.by=[1,2] methods.r.kind=é methods.r.flag=true"
    sklearn = "+methods.py._target_=sklearn.linear_model.LinearRegression"
    fits = lab.fits(f"{ONLY} {words} {sklearn} +metrics=[prediction_error,coverage]")
    plain, shrunk, python = (fits.iloc[k : k + 3] for k in (0, 3, 6))
    np.testing.assert_allclose(plain["prediction_error"], python["prediction_error"])
    assert (
        set(plain["df"]) == {34} and plain["good"].all() and (plain["coverage"] * 4 % 1 == 0).all()
    )
    assert (set(plain["message"]), set(shrunk["message"])) == ({""}, {"RuntimeWarning: careful"})
    assert lab.info.methods["r"].description == "Least squares, by lm."


def test_r_is_seeded_and_its_edits_are_noticed(lab):
    source = 'source("level.R")\nfit <- function(X, y) rnorm(ncol(X)) * level\n'
    Path("rival.R").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    lab.write("level.R", "level <- 1\n")
    first = lab.fits(ONLY)["squared_error"]
    Path("outputs").rename("earlier")
    assert lab.fits(ONLY)["squared_error"].equals(first) and first.nunique() == 3
    lab.write("rival.R", f"# A comment.\n{source}")
    lab.fits(ONLY)
    assert "3 reused" in lab.out
    lab.write("level.R", "level <- 0\n")
    assert set(lab.fits(ONLY)["squared_error"]) == {200}
    lab.write("rival.R", source.replace("* level", "* level + 1"))
    assert set(lab.fits(ONLY)["squared_error"]) == {165}


def test_what_r_reads_counts_and_what_it_writes_or_never_calls_does_not(lab):
    source = """fit <- function(X, y) {
      cat("x", file = paste0("calls", ".log"), append = TRUE)
      rep(scan(file.path("data", paste0("k", ".txt")), quiet = TRUE), 5)
    }
    """
    for level, other, reused in [(0, 1, 0), (1, 1, 0), (1, 2, 3)]:
        lab.write("data/k.txt", f"{level}\n")
        lab.write("rival.R", f"{source}other <- function() {other}")
        assert set(lab.fits(ONLY)["squared_error"]) == {200 - 35 * level}
        assert f" {reused} reused" in lab.out


def test_an_error_a_hang_and_an_exit_in_r_each_cost_one_fit(lab):
    lab.write(
        "rival.R",
        """
        fit <- function(X, y, how) switch(how, stop("boom"), repeat {}, quit(status = 3), X[1, ])
        """,
    )
    fits = lab.fits(f"{ONLY} methods.r.how=[1,2,3,4] replicates=1 timeout=2")
    assert fits["status"].tolist() == ["error", "timeout", "error", "ok"]
    assert fits["message"][0] == "RError: boom"


@pytest.mark.parametrize(
    ("source", "words", "cause"),
    [
        ("fit <- function(X, y) {", "", "rival.R:.*unexpected end"),
        ("library(absentpackage)", "", "no package called"),
        ("other <- function(X, y) 1", "", "defines no function fit"),
        ("fit <- function(X, y, alpha = 1) 1", "methods.r.alhpa=2", "did you mean alpha"),
        ("fit <- function(X, y, alpha) 1", "", "needs a value"),
    ],
)
def test_an_r_function_that_cannot_be_called_is_refused(lab, source, words, cause):
    lab.write("rival.R", source)
    with pytest.raises(ConfigError, match=cause):
        lab.load(f"{ONLY} {words}")
