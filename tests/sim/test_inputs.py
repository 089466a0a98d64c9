"""A stored fit is reused exactly when what made it is unchanged."""

import importlib
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import sim
from sim import ConfigError, RunError
from sim.config.targets import Targets

ONLY = "methods=[] epsilon=0 replicates=2 +methods.mine._target_=mine.fit"
ERROR = {1: 2 * 81 + 3, 2: 2 * 64 + 12}  # of an estimate whose entries all equal the key
NUMPY = "import numpy as np\n"


def fit(level, before=""):
    return f"{NUMPY}{before}\ndef fit(X, y):\n    return np.full(5, float({level}))\n"


@pytest.mark.parametrize(
    ("source", "file", "content"),
    [
        (fit("h.K", "from pkg import *"), "pkg/h.py", "K = {}"),
        (fit("h.K", "from sys import path\npath.append('sub')\nimport h"), "sub/h.py", "K = {}"),
        (
            fit(
                "late()",
                "def late():\n import sys; sys.path.append('../lib'); import h; return h.K",
            ),
            "../lib/h.py",
            "K = {}",
        ),
        (fit("np.loadtxt('level.txt')"), "level.txt", "{}"),
        (fit("K", "K = np.loadtxt('level.txt')"), "level.txt", "{}"),
        (fit("csv.read_csv('k.csv')[0][0].as_py()", "from pyarrow import csv"), "k.csv", "k\n{}"),
        (
            fit("run(['sh', 'a b.sh'])", "from subprocess import check_output as run"),
            "a b.sh",
            "echo {}",
        ),
        (
            fit(
                "k()", "import numba\nfrom h import K\n@numba.njit(cache=True)\ndef k(): return K()"
            ),
            "h.py",
            "import numba\n@numba.njit(cache=True)\ndef K(): return {}",
        ),
    ],
    ids=["star", "path", "late path", "data", "data at import", "native", "script", "callee"],
)
def test_an_edit_to_anything_that_a_method_uses_is_noticed(lab, source, file, content):
    lab.write("pkg/__init__.py", "__all__ = ['h']")
    lab.write("mine.py", source)
    for level, reused in [(1, 0), (2, 0), (1, 2)]:
        lab.write(file, content.format(level))
        assert set(lab.fits(ONLY)["squared_error"]) == {ERROR[level]}
        assert f" {reused} reused" in lab.out


def test_a_file_that_a_shared_helper_reads_once_counts_for_all_its_callers(lab):
    helper = "import functools\n@functools.cache\ndef level(): return np.loadtxt('level.txt')"
    others = "def twin(X, y): return np.full(5, level())\ndef other(X, y): return X[0]"
    lab.write("mine.py", fit("level()", helper) + others)
    words = f"{ONLY} +methods.twin._target_=mine.twin +methods.other._target_=mine.other"
    for level in (1, 2):
        lab.write("level.txt", str(level))
        assert set(lab.fits(words).query("method != 'other'")["squared_error"]) == {ERROR[level]}
    assert "2 reused, 4 to compute" in lab.out


def test_a_parquet_file_whose_name_is_put_together_is_noticed(lab):
    lab.write(
        "mine.py", fit("pd.read_parquet(f'data/w{len(X[0])}.parquet').k[0]", "import pandas as pd")
    )
    Path("data").mkdir()
    for level, reused in [(1, 0), (2, 0), (2, 2)]:
        pd.DataFrame({"k": [level]}).to_parquet("data/w5.parquet")
        assert set(lab.fits(ONLY)["squared_error"]) == {ERROR[level]}
        assert f" {reused} reused" in lab.out


def test_what_a_method_writes_is_not_its_input(lab):
    lab.write(
        "mine.py",
        """
        import os, subprocess, tempfile
        import numpy as np

        def fit(X, y, log):
            with open(log, "a") as file:
                file.write("called")
            with tempfile.TemporaryDirectory() as folder:
                given, made = os.path.join(folder, "in.csv"), f"out-{os.getpid()}.csv"
                np.savetxt(given, X[0])
                subprocess.run(["cp", given, made], check=True)
                return np.loadtxt(made)
        """,
    )
    for reused in (0, 6):
        assert set(lab.fits(f"{ONLY} methods.mine.log=calls.csv replicates=6")["status"]) == {"ok"}
        assert f" {reused} reused" in lab.out


def test_a_data_file_that_changes_during_the_run_stops_it(lab):
    edit = "def edit():\n import os, time; os.system('echo 2 > level$X.txt'); time.sleep(0.1)"
    lab.write("mine.py", fit("[np.loadtxt('level.txt'), edit()][0]", edit))
    lab.write("level.txt", "1")
    with pytest.raises(RunError, match=r"level\.txt changed during the run"):
        lab.fits(f"{ONLY} replicates=6")


def test_an_edit_that_a_child_process_could_see_is_not_stored(lab):
    lab.write(
        "mine.py",
        """
        import os, subprocess, sys
        K = 1
        def fit(X, y):
            if os.path.exists("edited"):
                os.replace("edited", "mine.py")
            code = "import mine; print(mine.K)"
            return [float(subprocess.check_output([sys.executable, "-Bc", code]))] * 5
        """,
    )
    source = Path("mine.py").read_text()
    lab.write("edited", source.replace("K = 1", "K = 2"))
    with pytest.raises(RunError, match=r"mine\.py changed during the run"):
        lab.fits(f"{ONLY} replicates=1")
    lab.write("mine.py", source)
    assert set(lab.fits(f"{ONLY} replicates=1")["squared_error"]) == {ERROR[1]}


def test_a_worker_with_another_version_of_a_package_is_refused(lab):
    lab.write("mine.py", fit("len(yaml.__name__)", "import yaml"))
    study = lab.load(ONLY)
    study.plan.sources.versions["pyyaml"] = "0.1"
    with pytest.raises(RunError, match=r"has pyyaml \d.*began with 0\.1"):
        lab.pool.run(study.plan, [[]], print)


BASE = """
import numpy as np
LEVEL = 1
REGISTRY = {}
def helper(): return LEVEL
def fit(X, y): return helper() + len(REGISTRY) + X.size + getattr(y, 'ndim')
def metric(coef): return 0
"""


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("def fit", "# A comment.\n\ndef fit", False),
        ("def helper():", "def helper():\n    'A docstring.'\n   ", False),
        ("return 0", "return np.sum(coef) + 1", False),
        ("def metric", "import yaml\nLIMIT = 3\ndef other(): ...\ndef metric", False),
        ("def metric", "if __name__ == '__main__':\n    print(1)\ndef metric", False),
        ("def metric", "Q = np.quantile([1, 2], 0.5)\ndef metric", False),
        ("def metric", "def X(): ...\ndef size(): ...\ndef metric", False),
        ("def metric", "_ = np.random.seed(1)\ndef metric", True),
        ("LEVEL = 1", "LEVEL = 2", True),
        ("return LEVEL", "return -LEVEL", True),
        ("def metric", "def len(x): return 7\ndef metric", True),
        ("def metric", "REGISTRY['a'] = 1\ndef metric", True),
        ("def metric", "@REGISTRY.setdefault\ndef metric", True),
    ],
)
def test_only_the_definitions_that_a_function_reaches_count(lab, old, new, matters):
    def fingerprint(source):
        lab.write("mine.py", source)
        return Targets([], {}).get("", "mine.fit").fingerprint

    assert (fingerprint(BASE) != fingerprint(BASE.replace(old, new))) == matters
    reflective = BASE.replace("helper() +", "globals()['met' + 'ric'](0) +")
    assert fingerprint(reflective) != fingerprint(reflective.replace("return 0", "return 1"))


def test_a_body_that_is_only_a_docstring_hides_no_name(lab):
    def fingerprint(level):
        source = f"K = {level}\nclass Model:\n def hook(self): 'Nothing.'\n def fit(self): return K"
        lab.write("mine.py", source)
        return Targets([], {}).get("", "mine.Model").fingerprint

    assert fingerprint(1) != fingerprint(2)


SCRIPT = """
import dataclasses, numba
from sklearn.base import BaseEstimator
from sim.config.targets import Targets
{comment}
@dataclasses.dataclass
class Settings:
    level: float = {level}
@numba.njit
def compiled(): return {level}
def with_set(X, y, kind="a"): return (kind in {{"a", "b", "c", "d"}}) + compiled()
class Estimator(BaseEstimator):
    def fit(self, X, y): self.coef_ = Settings().level
objects = {{"__main__.f": with_set, "__main__.e": Estimator, "__main__.i": Estimator()}}
print(*(Targets([], objects).get("", name).fingerprint for name in objects))
"""


def test_a_scripts_objects_have_the_same_fingerprint_until_they_change(lab):
    def start(name, seed, **parts):
        lab.write(name, SCRIPT.format(**parts))
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.Popen([sys.executable, name], env=environment, stdout=subprocess.PIPE)

    runs = [
        start("a.py", "1", comment="", level=1),
        start("b.py", "2", comment="# Two\n# lines", level=1),
        start("c.py", "1", comment="", level=2),
    ]
    first, commented, edited = (run.communicate()[0].split() for run in runs)
    assert len(first) == 3 and first == commented and not set(first) & set(edited)


@pytest.mark.parametrize(
    "change", ["mine.K = 5", "mine.TABLE['k'] = 5", "mine.Box.k = 5", "mine.g = abs"]
)
def test_an_attribute_set_in_the_session_is_refused(lab, monkeypatch, change):
    before = "K = 1\nTABLE = {'k': 1}\nclass Box: k = 1\ndef g(x): return x\nUNUSED = 0"
    before += "\nimport time\nSTARTED = time.time()"
    lab.write("mine.py", fit("g(K * TABLE['k'] * Box.k)", before))
    monkeypatch.syspath_prepend(Path.cwd())
    mine = importlib.import_module("mine")
    try:
        mine.UNUSED = 1
        lab.load(ONLY)
        exec(change)
        with pytest.raises(ConfigError, match=rf"{change[:6]}\w* is not what importing mine gives"):
            lab.load(ONLY)
        assert sys.modules["mine"] is mine
    finally:
        del sys.modules["mine"]


def test_compiled_code_draws_the_same_numbers_in_a_rerun(lab):
    draw = (
        "import numba, random\n@numba.njit\ndef draw(): return np.random.rand() + random.random()"
    )
    lab.write("mine.py", fit("draw()", draw))
    first = lab.fits(ONLY)["squared_error"].tolist()
    Path("outputs").rename("earlier")
    assert lab.fits(ONLY)["squared_error"].tolist() == first and first[0] != first[1]


COUNTED = """
import os
import numpy as np

def fit(X, y):
    with open("calls", "a") as file:
        file.write("x")
    return {"coef": np.arange(5.0), "weights": np.array([1, 2]), "df": 3}
"""


def test_no_change_of_the_metrics_calls_a_method_again(lab):
    def run(source, names):
        lab.write("mine.py", COUNTED + source)
        return lab.fits(ONLY + "".join(f" +metrics.{name}._target_=mine.{name}" for name in names))

    a, b = "def a(coef): return coef[1]\n", "def b(weights, df): return weights.sum() * df\n"
    run("", "")
    assert run(a, "a")["a"].tolist() == [1, 1]
    assert run(a + b, "ab")["b"].tolist() == [9, 9]
    assert "0 to compute; 2 to score again" in lab.out
    assert run(b + a, "ba")[["a", "b"]].values.tolist() == [[1, 9]] * 2
    assert "score again" not in lab.out
    assert run(a.replace("1", "4"), "a")["a"].tolist() == [4, 4]
    for level in (5, 6):
        lab.write("k.txt", str(level))
        assert run("def a(coef): return np.loadtxt('k.txt')", "a")["a"].tolist() == [level] * 2
    assert "a" not in run("", "")
    assert Path("calls").read_text() == "xx"


@pytest.mark.parametrize("failure", ["1 / 0", "os._exit(1)"])
def test_a_broken_metric_does_not_cost_the_fit(lab, failure):
    words = f"{ONLY} replicates=1 +metrics.a._target_=mine.a"
    lab.write("mine.py", f"{COUNTED}def a(coef): return {failure}")
    (row,) = lab.fits(words).itertuples()
    assert row.status == "ok" and "a" in row.failed_metrics.split(",") and "failed" in row.message
    lab.write("mine.py", f"{COUNTED}def a(coef): return 2")
    (row,) = lab.fits(words).itertuples()
    assert (row.a, row.failed_metrics, row.message, Path("calls").read_text()) == (2, "", "", "x")


def test_reordered_metrics_keep_their_values(lab, shared_workers):
    def norm(coef, truth, q):
        return (abs(coef - truth) ** q).sum()

    for order in ([1, 2], [2, 1]):
        metrics = {f"l{q}": partial(norm, q=q) for q in order}
        fits = sim.run_study("tiny.yaml", "methods=[zero]", metrics=metrics, quiet=True).fits
        assert (set(fits["l1"]), set(fits["l2"])) == ({20}, {200})
