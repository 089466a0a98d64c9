import errno
import os
import shutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from sim import RunError
from sim.inputs.versions import product
from sim.run.store import Store

DATA = Path(__file__).parents[1] / "data"
MINE = "+methods.mine._target_=mine.fit"


def assert_same(first, second):
    assert_frame_equal(*(f.drop(columns="seconds") for f in (first, second)), check_exact=True)


def shards():
    return sorted(Path("outputs/store").rglob("*.parquet"))


def test_only_what_is_missing_is_computed(lab):
    first = lab.fits()
    assert "6 fits, 0 reused, 6 to compute" in lab.out
    assert_frame_equal(lab.fits("figures.a.metric=mse"), first)
    assert "6 reused, 0 to compute" in lab.out
    wider = lab.fits("epsilon=[0.2,0.1,0] replicates=4")
    assert "6 reused, 6 to compute" in lab.out
    assert len(wider.merge(first)) == 6
    lab.fits("+methods=[paper/huber]")
    assert "6 reused, 6 to compute" in lab.out
    assert len(lab.fits("replicates=1")) == 2


@pytest.mark.parametrize(
    "words", ["seed=1", "n=41", "sigma=2", "tol=1e-3", "methods.sorted_huber.A=3", "signal=1"]
)
def test_other_settings_reuse_nothing(lab, words):
    lab.fits()
    lab.fits(words)
    assert " 0 reused" in lab.out


def test_equal_methods_are_fitted_once_and_shown_twice(lab):
    fits = lab.fits("+methods.twin={_base_:paper/sorted_huber,tau:1,lam:0.5}")
    assert "6 to compute" in lab.out
    assert fits.groupby("method")["squared_error"].agg(tuple).nunique() == 1
    assert len(fits) == 12


@pytest.mark.parametrize(
    "lookup",
    [
        "from tools.levels import LEVEL",
        "import importlib; LEVEL = importlib.import_module('tools.' + 'levels').LEVEL",
    ],
)
def test_editing_a_file_that_a_method_imports_makes_its_fits_stale(lab, lookup):
    lab.write("mine.py", f"def fit(X, y):\n    {lookup}\n    return X[0] * 0 + LEVEL")
    for level, error in [(1, 2 * 81 + 3), (2, 2 * 64 + 12)]:
        lab.write("tools/levels.py", f"LEVEL = {level}")
        assert set(lab.fits(MINE).query("method == 'mine'")["squared_error"]) == {error}
    assert "6 reused, 6 to compute (6 stored but stale" in lab.out


def test_editing_an_unrelated_file_keeps_the_fits(lab):
    lab.write("mine.py", "def fit(X, y): return X[0]")
    lab.fits(MINE)
    lab.write("plots.py", "import mine")
    lab.fits(MINE)
    assert "12 reused" in lab.out


def test_a_change_in_our_own_code_makes_all_fits_stale(lab, monkeypatch):
    lab.fits()
    read = Path.read_text

    def edit(name):
        def read_edited(file, **options):
            return read(file, **options) + "# edited" * file.as_posix().endswith(name)

        monkeypatch.setattr(Path, "read_text", read_edited)
        return product()

    original = edit("nothing")
    assert edit("sim/report/figures.py") == original
    assert original not in (edit("sim/laws/noise.py"), edit("solvers/__init__.py"))
    with pytest.raises(RunError, match="not that of the run"):
        lab.fits()  # the workers hold the code without the edit
    assert "6 stored but stale" in lab.capsys.readouterr().out


@pytest.mark.parametrize("damage", ["cut", "empty", "flipped"])
def test_a_damaged_shard_is_reported_and_recomputed(lab, damage):
    first = lab.fits()
    (shard,) = shards()
    content = bytearray(shard.read_bytes())
    content[content.index(first["squared_error"].to_numpy()[0].tobytes()[:4])] ^= 1
    shard.write_bytes(content[: {"cut": 500, "empty": 0, "flipped": None}[damage]])
    assert_same(lab.fits(), first)
    assert f"{shard} is damaged" in lab.err
    lab.fits()
    assert not lab.err and "6 reused" in lab.out


def test_a_full_disk_loses_nothing_that_was_stored(lab, monkeypatch):
    expected = lab.fits()
    shutil.rmtree("outputs")
    lab.fits("replicates=2")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(RunError, match="No space left"):
        patch.setattr(os, "fsync", full)
        lab.fits()
    assert_same(lab.fits(), expected)
    assert "4 reused, 2 to compute" in lab.out.splitlines()[-2]


def test_a_fit_that_two_runs_stored_counts_once(lab):
    first = lab.fits()
    shutil.copy(shards()[0], shards()[0].with_stem("other"))
    assert_frame_equal(lab.fits(), first)


def test_the_first_format_still_opens():
    store = Store(DATA / "store-v1")
    rows = store.read([11, 12], pytest.fail, repair=False).to_pylist()
    assert [(row["key"], row["replicate"], row["status"], row["values"]) for row in rows] == [
        (11, 0, "converged", [0.25]),
        (12, 1, "ok", [4.0]),
    ]


def test_a_store_of_the_first_format_is_told_apart_as_stale(lab):
    shutil.copytree(DATA / "store-v1-tiny", "outputs/store")
    before = shards()[0].read_bytes()
    lab.fits()
    assert "6 to compute (6 stored but stale" in lab.out and not lab.err
    assert shards()[0].read_bytes() == before


@pytest.mark.parametrize("error", [OSError(errno.ESTALE, "Stale file handle"), MemoryError()])
def test_a_passing_read_error_sets_no_shard_aside(lab, monkeypatch, error):
    lab.fits()
    (shard,) = shards()

    def fail(*arguments, **options):
        raise error

    def read_bytes(path, read=Path.read_bytes):
        return fail() if path.suffix == ".parquet" else read(path)

    with monkeypatch.context() as patch:
        patch.setattr("pyarrow.OSFile", fail)
        patch.setattr(Path, "read_bytes", read_bytes)
        said = []
        assert Store(Path("outputs/store")).read([1], said.append, repair=True).num_rows == 0
    assert "cannot be read now" in said[0] and shards() == [shard]
    lab.fits()
    assert "6 reused" in lab.out
