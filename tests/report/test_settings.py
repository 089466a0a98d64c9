import subprocess
import sys

import pandas as pd
import pytest

from sim.config.figures import ReportError, check_figures, parse_figures
from sim.report.api import redraw_report, write_report
from sim.report.overrides import apply_overrides
from tests.report.synthetic import make


def test_the_spec_and_the_folder_import_nothing_heavy():
    code = "import sys, sim.config.figures, sim.report.folder; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"numpy", b"pandas", b"matplotlib"} & set(loaded.split())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seris": "rank"}, "figures.f.seris: .*did you mean series"),
        ({"x": "epsilom"}, "figures.f.x: .*did you mean epsilon"),
        ({"metric": "mae"}, "figures.f.metric"),
        ({"kind": "pie"}, "figures.f.kind: .*heatmap"),
        ({"x_min": "0,1"}, "figures.f.x_min"),
        ({"x_min": 2, "x_max": 1}, "figures.f.x_min"),
        ({"width": 0}, "figures.f.width"),
        ({"y": "mse"}, "figures.f.y"),
        ({"series": [["n"]]}, "figures.f.series"),
        ({"where": ["n"]}, "figures.f.where"),
        ({"where": {"m": 1}}, "figures.f.where"),
        ({"kind": "quantiles", "deltas": [1]}, "figures.f.deltas"),
        ({"kind": "quantiles", "deltas": [[0.1]]}, "figures.f.deltas"),
        ({"rates": [{"formla": "c"}]}, "figures.f.*formla"),
        ({"rates": [{"formula": "c*sqrt(s/n)"}]}, "figures.f.rates: unknown factor 's'"),
        ({"rates": [{"formula": "c*("}]}, "not a formula"),
        ({"rates": [{"formula": "n.real"}]}, "not allowed"),
        ({"rates": [{"formula": "open(n)"}]}, "not allowed"),
        ("epsilon", "figures.f: expected"),
    ],
)
def test_a_bad_figure_is_refused_by_its_key(settings, message):
    with pytest.raises(ReportError, match=message) as refusal:
        check_figures(make({"epsilon": [0, 0.1]}, figures={"f": settings}, replicates=1)[1])
    assert "\n" not in str(refusal.value)


def test_overrides_reach_all_figures_or_one():
    figures = parse_figures({"a": {"x": "n", "x_min": 5, "series": "rank"}, "b": {}, "c": {}})
    words = [
        "width=5",
        "figures.a.x=p",
        "figures.a.columns=[rank,solver]",
        "figures.b.title=Cost: ${x} (in $), 50%",
        "figures.b.where.methods.huber.tau=[1,2.5]",
        "figures.c=null",
        "+figures.d.rates.0.formula=c*sqrt(1/n)",
    ]
    a, b, d = apply_overrides(figures, words)[0].values()
    assert (a.width, b.width, d.width) == (5, 5, 5)
    assert (a.x, a.x_min, a.series, a.columns) == ("p", None, [], ["rank", "solver"])
    assert (b.title, b.where) == ("Cost: ${x} (in $), 50%", {"methods.huber.tau": [1, 2.5]})
    assert d.rates[0].formula == "c*sqrt(1/n)"


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("mse", "expected key=value"),
        ("replicates=5", "unknown figure setting"),
        ("x=n", "n does not vary"),
        ("series=p", "p does not vary"),
        ("series=n,p", r"\[n,p\]"),
        ("where.epsilon=0.7", "no cell has epsilon"),
        ("baseline=nobody", "baseline"),
        ("kind=heatmap", "two factors"),
        ("x_min=3", "no level of epsilon"),
        ("labels.hubr=H", "hubr"),
        ("width.x=3", "no such figure setting"),
    ],
)
def test_an_override_that_cannot_take_effect_is_refused(tmp_path, undrawn, word, message):
    write_report(*make({"epsilon": [0, 0.1]}, replicates=2), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ReportError, match=message):
        redraw_report(tmp_path, [word])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_redraw_changes_the_figure_and_the_next_restores_it(tmp_path, undrawn):
    write_report(*make({"epsilon": [0, 0.1]}), tmp_path)
    rmse = pd.read_csv(tmp_path / "rmse.csv").value
    redraw_report(tmp_path, ["metric=mse"])
    assert list(pd.read_csv(tmp_path / "rmse.csv").value) == pytest.approx(list(rmse**2))
    redraw_report(tmp_path)
    assert pd.read_csv(tmp_path / "rmse.csv").value.equals(rmse)
