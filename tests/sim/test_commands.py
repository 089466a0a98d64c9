from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV

import sim
from sim.config.targets import Targets

pytestmark = pytest.mark.usefixtures("shared_workers")


def test_run_replay_and_report(lab):
    lab.write("mine.py", "def fit(X, y):\n    return X[0] if y[0] < 500 else 1 / 0")
    out = "résultats (1), a=b"
    words = "+methods.mine._target_=mine.fit magnitude=1000"
    assert lab.main(f"run study=tiny.yaml {words} 'out={out}'") == 1
    assert "3 of 12 fits failed" in lab.err
    summary = pd.read_csv(Path(out, "summary.csv"))
    assert {"n", "p", "epsilon", "sparsity", "sigma", "signal", "solver"} <= set(summary)
    assert summary.query("metric == 'mse'")["failed"].sum() == 3

    assert lab.main(f"replay '{out}' out=failed.npz") == 1
    assert 'mine.py", line 2, in fit' in lab.err and "ZeroDivisionError" in lab.err
    assert np.load("failed.npz")["y"][0] > 500

    assert lab.main(f"replay '{out}' method=sorted_huber") == 2
    assert "epsilon=0.0 replicate=0" in lab.err
    assert lab.main(f"replay '{out}' method=sorted_huber epsilon=0.1 replicate=2 out=a.npz") == 0
    data = np.load("a.npz")
    fits = pd.read_parquet(Path(out, "fits.parquet"))
    (stored,) = fits.query("method != 'mine' and epsilon > 0 and replicate == 2")["squared_error"]
    assert np.sum((data["coef"] - data["truth"]) ** 2) == pytest.approx(stored, rel=1e-2)

    assert lab.main(f"replay '{out}' method=mine epsilon=0 replicate=0 out=a.npz/b.npz") == 0
    assert "not exported" in lab.out

    Path(out, "rmse.png").unlink()
    assert lab.main(f"report '{out}'") == 1
    assert Path(out, "rmse.png").exists()
    assert lab.main("report outputs") == 2


def test_a_multirun_ends_with_one_combined_report(lab):
    assert lab.main("run study=tiny.yaml -m n=30,40 replicates=2,3 epsilon=0 out=all") == 0
    summary = pd.read_csv("all/summary.csv").query("metric == 'mse'")
    assert sorted(zip(summary["n"], summary["replicates"], strict=True)) == [
        (30, 2),
        (30, 3),
        (40, 2),
        (40, 3),
    ]


def test_a_dry_run_shows_the_plan_and_writes_nothing(lab):
    lab.fits("replicates=1")
    before = {file: file.stat().st_mtime_ns for file in Path("outputs").rglob("*")}
    assert lab.main("run study=tiny.yaml --dry-run") == 0
    for text in ("6 fits, 2 reused, 4 to compute", "epsilon: 0.0, 0.1", "expected time: about"):
        assert text in lab.out
    assert {file: file.stat().st_mtime_ns for file in Path("outputs").rglob("*")} == before


def test_a_notebooks_function_is_stale_once_a_module_that_it_imports_changes(lab):
    def method(X, y):
        from tools import levels

        return X[0] * 0 + levels.LEVEL

    def code(level):
        lab.write("tools/levels.py", f"LEVEL = {level}")
        return Targets([], {"__main__.method": method}).get("", "__main__.method").fingerprint

    assert code(1) == code(1) != code(2)


def test_python_call_takes_functions_that_have_no_file(lab):
    def run(level):
        def constant(X, y):
            return np.full(X.shape[1], level)

        methods = {"constant": constant, "ridge": RidgeCV(alphas=(0.1, 1))}
        return sim.run_study("tiny.yaml", "n=30", epsilon=np.array([0, 0.2]), methods=methods)

    for level, mse in [(0, 200), (10, 300)]:
        report = run(level)
        rows = report.summary.query("method == 'constant' and metric == 'mse'")
        assert rows[["n", "epsilon", "value"]].values.tolist() == [[30, 0, mse], [30, 0.2, mse]]
    assert set(report.fits["method"]) == {"sorted_huber", "constant", "ridge"}
    assert (len(report.fits), report.n_failed) == (18, 0)  # the alphas are one value, not a sweep
    assert Path("outputs/index.html").exists()
    with pytest.raises(sim.ConfigError, match="epsilon"):
        sim.run_study("tiny.yaml", epsilon=2)
