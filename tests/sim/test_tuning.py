"""`_choose_`, and `target_mcse`."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from sim import ConfigError
from sim.run import precision
from sim.run.replicate.calls import Caller
from sim.run.replicate.data import Replicate
from sim.run.replicate.streams import stream

GRID = [0.01, 1, 3, 10, 30, 100]
RIDGE = (
    "methods=[] epsilon=0 signal=0.4 n=20 +methods.r._target_=sklearn.linear_model.Ridge "
    f"'methods.r.alpha={GRID}'"
)


def test_cross_validation_picks_what_scikit_learn_picks(lab):
    words = f"{RIDGE} methods.r._choose_=cv methods.r._criterion_=squared methods.r._folds_=4"
    fits, plan = lab.fits(f"{words} replicates=5"), lab.load(words).plan
    for row in fits.itertuples():
        data = Replicate(Caller(plan.sources), row.replicate).data(plan.trials[0].cell)
        folds = PredefinedSplit(stream(0, row.replicate, "folds").permutation(20) % 4)
        predictions = [cross_val_predict(Ridge(alpha), data.X, data.y, cv=folds) for alpha in GRID]
        best = GRID[np.argmin(np.sum((predictions - data.y) ** 2, axis=1))]
        error = np.sum((Ridge(best).fit(data.X, data.y).coef_ - data.truth.coef) ** 2)
        assert (row.chosen_alpha, row.squared_error) == (best, pytest.approx(error))
    assert fits["chosen_alpha"].nunique() > 1 and "chosen_alpha" in lab.info.metrics


def test_the_oracle_is_the_best_of_the_sweep_and_is_labelled(lab):
    best = lab.fits(RIDGE).groupby("replicate")["squared_error"].min()
    assert lab.fits(f"{RIDGE} methods.r._choose_=oracle")["squared_error"].tolist() == best.tolist()
    assert "oracle" in lab.info.methods["r"].needs


@pytest.mark.parametrize("way", ["cv", "validation"])
def test_the_default_criterion_withstands_outliers(lab, way):
    lab.write(
        "s.yaml",
        f"""
        {{n: 100, p: 50, sparsity: 3, signal: 2, epsilon: 0.2, magnitude: 1000, replicates: 30,
          contamination: random_sign, methods: {{
            robust: {{_base_: sorted_huber, lam: &grid {{_log_: [0.1, 10, 7]}}, _choose_: {way}}},
            squared: {{_base_: sorted_huber, lam: *grid, _choose_: {way}, _criterion_: squared}},
            oracle: {{_base_: sorted_huber, lam: *grid, _choose_: oracle}}}}}}
        """,
    )
    errors = lab.fits(study="s.yaml").groupby("method")["squared_error"].mean()
    assert errors["robust"] < 1.5 * errors["oracle"] and errors["squared"] > 3 * errors["oracle"]


@pytest.mark.parametrize("design", ["entries", "multitask", "gaussian"])
def test_matrix_designs_are_cross_validated_by_rows(lab, design):
    lab.write(
        "s.yaml",
        """
        {truth: low_rank, d1: 4, d2: 3, rank: 1, n: 60, replicates: 2, sigma: 0.1,
         methods: {huber: {lam: [0.5, 1000], _choose_: cv}}}
        """,
    )
    assert lab.fits(f"design={design}", "s.yaml")["chosen_lam"].tolist() == [0.5, 0.5]


def test_a_choice_at_the_edge_and_a_failing_candidate_are_reported(lab):
    lab.write("mine.py", "def fit(X, y, c): return [c, c, 0, 0, 0] if c != 1 else 1 / 0")
    words = "methods=[] +methods.m._target_=mine.fit methods.m._choose_=validation"
    fits = lab.fits(f"{words} methods.m.c=[1,2,3,4]")
    assert "the largest level 4, in 100% of the fits" in lab.info.notes[0]
    assert "1 of 4 candidates failed" in fits["message"][0]
    lab.fits(f"{words} methods.m.c=[2,10,40]")
    assert not lab.info.notes


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("methods.sorted_huber._choose_=cv", "no option lists several"),
        (f"{RIDGE} methods.r._choose_=best", "must be one of cv, validation, oracle"),
        (f"{RIDGE} methods.r._choose_=oracle methods.r._folds_=3", "no effect"),
        (f"{RIDGE} methods.r._choose_=cv methods.r._folds_=21", "21 folds need"),
        ("target_metric=bias", "target_mcse is not set"),
        ("target_mcse=0.1 target_metric=bais", "unknown metric"),
    ],
)
def test_a_tuning_that_cannot_work_is_refused(lab, words, cause):
    with pytest.raises(ConfigError, match=cause):
        lab.load(words)


def test_target_mcse_gives_each_cell_the_replicates_that_it_needs(lab):
    lab.write("mine.py", "def fit(X, y): return X[0] * 0 + (y[0] > 500) * X[0, 0]")
    plain = "methods=[] +methods.mine._target_=mine.fit magnitude=1000 replicates=5"
    words = f"{plain} target_mcse=0.02 min_replicates=6"
    lab.fits(f"{words} max_replicates=8")
    assert "1 of 2 cells stopped short" in lab.err
    fits = lab.fits(words)
    errors = fits.groupby("epsilon")["squared_error"]
    assert errors.size()[0] == 6 and 20 < errors.size()[0.1] < 400
    assert (errors.sem() <= 0.02 * errors.mean()).all()
    lab.fits(f"{plain} replicates=500")
    assert lab.fits(words)["squared_error"].equals(fits["squared_error"])
    Path("mine.py").write_text("def fit(X, y): return {'coef': X[0], 'heads': X[0, 0] > 0}")
    share = lab.fits(f"{plain} epsilon=0 target_mcse=0.02 target_metric=heads")["heads"]
    assert 600 < len(share) < 800  # a fair coin has this standard error after 625 throws


@pytest.mark.parametrize(("share", "target"), [(0.03, 0.05), (0.03, 0.1), (0.01, 0.1), (0.1, 0.2)])
def test_the_default_stopping_rule_is_safe_for_rare_breakdowns(lab, share, target):
    first = precision.first_count(lab.load(f"replicates=20 target_mcse={target}"))
    rng, truth, means, covered = np.random.default_rng(1), 1 + 19 * share, [], []
    for _ in range(600):
        errors = rng.chisquare(20, 10_000) / 20 * np.where(rng.random(10_000) < share, 20, 1)
        count = first
        while (ratio := precision.excess(errors[:count], "mean", True, target)) > 1 and count < 1e4:
            count = int(np.ceil(count * min(ratio * precision.MARGIN, precision.GROWTH)))
        used = errors[:count]
        means.append(used.mean())
        covered.append(abs(used.mean() - truth) < 1.97 * used.std() / len(used) ** 0.5)
    assert abs(np.mean(means) / truth - 1) < 0.02 and np.mean(covered) > 0.9
