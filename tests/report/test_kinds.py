"""Box plots, trade-offs, heat maps with failures, and axes that are not one plain factor."""

from dataclasses import replace

import numpy as np
import pytest

from sim.info import MethodInfo
from sim.report import curves
from tests.report.synthetic import fail, make, with_factor, with_metric, with_scenarios
from tests.report.test_figures import arrange, draw, words


def marked(axes):
    return [line for line in axes.lines if line.get_marker() not in ("None", "_", "", ".")]


def test_boxes_span_the_quartiles_of_the_single_fits_errors():
    fits, study = with_scenarios(methods=("huber",))
    fail(fits, "replicate < 2")
    (axes,) = draw(fits, study, kind="box").axes
    errors = np.sqrt(fits.query("replicate >= 2").set_index("scenario").squared_error)
    boxes = [np.unique(box.get_path().vertices[:, 1]) for box in axes.patches]
    np.testing.assert_allclose(boxes, errors.groupby(level=0).quantile([0.25, 0.75]).unstack())
    assert axes.get_ylabel() == "Error"
    assert "Leverage points (ε = 0.2, Gaussian noise, σ = 1)." in words(axes.figure)


@pytest.mark.parametrize("swept", [{}, {"n": [10, 20, 40]}])
def test_a_tradeoff_sets_one_metric_against_another(swept):
    fits, study = make(swept, ("a", "b"))
    fits["seconds"] = 1 / fits.squared_error
    figure = draw(fits, study, kind="tradeoff", metric="mse", x_metric="seconds")
    means = fits.groupby(["method", *swept])[["seconds", "squared_error"]].mean()
    drawn = np.vstack([line.get_xydata() for line in marked(figure.axes[0])])
    np.testing.assert_allclose(drawn, means)
    assert [text.get_text() for text in figure.legends[0].texts] == ["a", "b"]


def test_curves_collapse_on_a_formula_of_the_factors():
    fits, study = make({"n": [100, 200, 400], "sparsity": [2, 4], "p": [50, 500]}, replicates=2)
    fits["squared_error"] = fits.sparsity * np.log(fits.p) / fits.n
    (axes,) = draw(fits, study, metric="mse", x="n / (sparsity * log(p))").axes
    assert [len(line.get_xdata()) for line in marked(axes)] == [3] * 4
    for line in marked(axes):
        np.testing.assert_allclose(line.get_xydata().prod(axis=1), 1)
    assert axes.get_xlabel() == r"$n/(s\,\log(p))$"


def test_a_formula_that_is_not_finite_somewhere_says_so():
    figure = draw(*make({"epsilon": [0.0, 0.1, 0.2]}), x="epsilon * log(1/epsilon)")
    assert len(marked(figure.axes[0])[0].get_xdata()) == 2 and "not finite" in words(figure)


@pytest.mark.parametrize("x", ["lam", None])
def test_an_option_that_methods_share_is_one_axis(x):
    fits, study = make({"methods.a.lam": [1, 2], "methods.b.lam": [2, 4]}, ("a", "b", "c", "d"))
    options = {"a": {"lam": [1, 2]}, "b": {"lam": [2, 4]}, "c": {"lam": 3}, "d": {}}
    study = replace(study, methods={name: MethodInfo("", own) for name, own in options.items()})
    (axes,) = draw(fits, study, x=x).axes
    assert [list(line.get_xdata()) for line in marked(axes)] == [[1, 2], [2, 4], [3], [1, 2, 3, 4]]
    assert len(set(marked(axes)[3].get_ydata())) == 1


def test_no_line_joins_settings_that_differ_in_more_than_x():
    fits, study = make({"sigma": [1, 10]}, ("a", "b"))
    fits, study = with_factor(fits, study, "noise", np.where(fits.sigma > 1, "gaussian", "t"))
    figure = draw(fits, study, x="sigma")
    assert [len(line.get_xdata()) for line in marked(figure.axes[0])] == [1] * 4
    assert "a, t noise" in words(figure)
    assert r"gaussian ($\sigma$ = 10)" in words(draw(fits, study, x="noise"))


def test_what_a_scenario_sets_is_shown_when_one_of_those_factors_is_x():
    _, layout = arrange(*with_scenarios(), x="epsilon")
    assert layout.spec.series == ["method", "noise", "sigma"]


def test_a_computed_factor_is_named_on_the_axis_along_which_it_moves():
    fits, study = make({"n": [100, 200, 400], "ratio": [0.5, 3]})
    fits, study = with_factor(fits, study, "p", fits.ratio * fits.n, "ratio * n")
    assert (
        draw(fits, study).axes[0].get_xlabel() == r"Sample size $n$ ($p$ = $\mathrm{ratio}\cdot n$)"
    )
    (axes,) = draw(fits, study, x="p").axes
    assert [list(line.get_xdata()) for line in marked(axes)] == [[50, 100, 200], [300, 600, 1200]]


def test_an_ideal_value_is_drawn_as_a_line():
    fits, study = make({"n": [10, 20]}, ("a", "b"))
    fits, study = with_metric(fits, study, "coverage", fits.replicate > 0, better=0.95)
    for settings, levels in [({}, [0.95]), ({"nominal": 0.9}, [0.9]), ({"baseline": "a"}, [0])]:
        (axes,) = draw(fits, study, metric="coverage", **settings).axes
        lines = [line for line in axes.lines if line.get_marker() == "None"]
        assert [line.get_ydata()[0] for line in lines] == levels


def test_renamed_numbers_are_the_ticks():
    (axes,) = draw(*make({"epsilon": [0.0, 0.1]}), labels={0: "clean"}).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["clean", "0.1"]


def test_a_heat_map_hatches_failures_and_fits_no_boundary_through_them():
    fits, study = make({"n": [5, 15, 25, 35, 45], "sparsity": [2, 4, 8]}, replicates=4)
    fits["squared_error"] = np.where(fits.n > 5 * fits.sparsity, 1e-8, 1e-4)
    fail(fits, "sparsity == 2 and n == 15")
    fail(fits, "sparsity == 8 and n == 5 and replicate > 0")
    settings = {"x": "sparsity", "below": 1e-3, "rates": [{"formula": "c*sparsity"}]}
    figure = draw(fits, study, kind="heatmap", **settings)
    assert [(*p.get_center(), bool(p.get_hatch())) for p in figure.axes[0].patches] == [
        (2, 0, True),
        (0, 1, True),
    ]
    assert "could move a share by 0.75" in words(figure)
    (fit,) = curves.overlay(arrange(fits, study, kind="heatmap", **settings)[1]).fitted
    assert fit["constants"]["c"] == pytest.approx(5)


def test_scenarios_may_compute_a_factor_in_different_ways():
    fits, study = make({"scenario": ["square", "wide"], "n": [10, 20]})
    p = np.where(fits.scenario == "wide", 2, 1) * fits.n
    fits, study = with_factor(fits, study, "p", p, "n or 2*n")
    (axes,) = draw(fits, study, x="p").axes
    assert [list(line.get_xdata()) for line in marked(axes)] == [[10, 20], [20, 40]]
    assert "Computed: p = n or 2n." in words(axes.figure)


def test_a_method_that_the_metric_is_not_for_is_named_and_not_drawn():
    fits, study = make({"n": [10, 20]}, ("a", "b", "c"))
    fits, study = with_metric(fits, study, "length", np.where(fits.method == "b", np.nan, 1))
    figure = draw(fits, study, metric="length")
    assert [text.get_text() for text in figure.legends[0].texts] == ["a", "c"]
    assert "No value of length: b." in words(figure)
