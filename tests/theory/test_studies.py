"""The shipped studies run certified, their laws combine freely, and their claims show."""

import re
from pathlib import Path

import numpy as np
import pytest

from benchmarks.tuning import COMMON

ROOT = Path(__file__).parents[2]
OF_FEATURES = ["leverage", "cellwise"]  # these need a dense design
SPECIAL = ["burer_monteiro", "two_step", "lad", "pcp"]  # for some kinds of truth only


def shipped(group):
    return sorted(file.stem for file in (ROOT / "conf" / group).glob("*.yaml"))


def every(group, without=()):
    return f"{group}=[{','.join(name for name in shipped(group) if name not in without)}]"


def rmse(table, *by):
    return np.sqrt(table.groupby(list(by)).squared_error.mean())


@pytest.mark.parametrize("study", shipped("study/theory"))
def test_a_replicate_of_each_study_is_certified(load, fits, study):
    assert np.isfinite(fits(study).squared_error).all()
    cells = [trial.cell for trial in load(study).plan.trials]
    assert COMMON["seed"] not in {cell.seed for cell in cells}


def test_every_design_takes_every_noise_and_contamination(fits):
    laws = [every("design", ["file"]), every("noise"), every("contamination", OF_FEATURES)]
    words = f"{' '.join(laws)} n=60 d1=4 d2=3 rank=1 epsilon=0.1 methods.sorted_huber.q=1"
    table = fits("lowrank_eps", words)
    assert len(table) == np.prod([law.count(",") + 1 for law in laws])


@pytest.mark.parametrize("vector", [True, False])
def test_every_method_and_metric_takes_every_truth(fits, vector):
    vectors = {"sparse", "sparse_random", "approx_sparse"}
    truths = every("truth", {*shipped("truth")} - vectors if vector else {*vectors, "values"})
    sizes = "p=9" if vector else "d1=4 d2=5 rank=1 design=[gaussian,entries,identity,multitask]"
    methods = every("methods", SPECIAL)
    words = f"{truths} {methods} {every('metrics')} {sizes} n=60 sparsity=2 epsilon=0.1 n_test=20"
    table = fits("sparse_eps", words)
    assert set(table.method) == set(shipped("methods")) - set(SPECIAL)
    assert table.query("method == 'zero'").relative_error.eq(1).all()


def test_completion_does_not_see_the_size_of_outliers(fits):
    errors = rmse(fits("completion_magnitude", "epsilon=0.15"), "method", "magnitude")
    assert errors["sorted_huber", 1e5] == pytest.approx(errors["sorted_huber", 100], rel=1e-2)
    assert errors["sorted_huber", 1e5] < errors["zero", 1e5] / 2


def test_the_low_rank_part_is_recovered_with_fewer_labels_than_entries(fits):
    table = fits("decomposition_eps", "n=300 epsilon=0.1", replicates=3)
    errors = table.groupby("method").squared_error_low_rank.mean()
    assert 3 * errors.sorted_huber < errors.zero < errors.least_squares


def test_huber_breaks_down_where_the_adversary_holds_half_the_leverage(fits):
    # For normal z, the largest 23.9% of the |z| carry half of E|z|.
    errors = rmse(fits("adversary", "methods=huber_classical epsilon=[0.22,0.26]"), "epsilon")
    assert errors[0.22] < 10 and errors[0.26] > 100


def test_a_known_rank_beats_the_nuclear_norm_in_trace_regression(fits):
    table = fits("burer_monteiro", "scenario=trace rank=2 epsilon=0.1", replicates=3)
    errors = table.groupby("method").squared_error.mean()
    assert errors.two_step == pytest.approx(errors.burer_monteiro)
    assert errors.burer_monteiro < 0.8 * errors.sorted_huber < 0.2 * errors.too_low


def test_recovery_is_exact_only_with_enough_labels(fits):
    errors = fits("phase_transition", "n=[8,44] sparsity=6", 3).groupby("n").relative_error
    assert errors.max()[44] < 1e-3 and errors.min()[8] > 0.1


def test_the_manual_names_every_study_law_method_and_metric():
    processes, theory = (
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("processes.md", "theory.md")
    )
    for group in ("truth", "design", "noise", "contamination", "methods", "metrics"):
        assert [name for name in shipped(group) if f"`{name}`" not in processes] == []
    assert [name for name in shipped("study/theory") if f"`{name}`" not in theory] == []
    for figure in re.findall(r"\((figures/.+?)\)", theory):
        assert (ROOT / "docs" / figure).is_file()


@pytest.mark.parametrize("page", ["processes.md", "theory.md"])
def test_the_manuals_commands_load(load, page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    commands = re.findall(r"^huberlab run study=theory/(\w+)(.*)$", text, re.MULTILINE)
    assert commands
    for study, words in commands:
        assert load(study, words.replace("'", "")).plan.trials


@pytest.mark.parametrize("study", shipped("study/theory"))
def test_no_rate_is_drawn_for_a_method_that_a_user_adds(load, study):
    rates = [rate for figure in load(study).info.figures.values() for rate in figure.rates]
    assert all(rate.where.get("method") in load(study).info.methods for rate in rates)
