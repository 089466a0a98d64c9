"""A real design from a file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sim import ConfigError
from sim.laws.table import read_table
from sim.run.replicate.calls import Caller
from sim.run.replicate.data import Replicate

X = np.random.default_rng(0).normal(3, [1, 10, 100], (30, 3)).round(3)
FRAME = pd.DataFrame(X, columns=["âge", "b, c", "d"])
CSV = FRAME.to_csv(index=False)
FILE = "design=file design.path=x.csv"


def draw(lab, words, number=0):
    plan = lab.load(f"{FILE} {words}").plan
    return Replicate(Caller(plan.sources), number), plan.trials[0].cell


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode(),
        CSV.encode("cp1252"),
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
        FRAME.to_csv(index=False, sep=";").encode(),
        FRAME.to_csv(sep=";", decimal=",").encode(),
        f"# A comment\n{CSV}".encode(),
        FRAME.to_csv().encode(),
        FRAME.to_csv(index=False, header=False).encode(),
        FRAME.to_csv(index=False, header=False, sep=" ").encode(),
        (CSV.replace("\n", ",\n") + ",,,\n\n").encode(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_design(lab, content):
    Path("x.csv").write_bytes(content)
    assert np.array_equal(read_table("x.csv", None, None, False), X)


def test_binary_files_give_the_same_design(lab):
    np.save("x.npy", X)
    FRAME.assign(name="a").to_parquet("x.parquet")
    assert np.array_equal(read_table("x.npy", None, None, False), X)
    assert np.array_equal(read_table("x.parquet", None, ["name"], False), X)


@pytest.mark.parametrize(
    ("content", "words", "cause"),
    [
        (None, "", "there is no file x.csv"),
        ("", "", "x.csv"),
        ("a,b\n", "", "no numbers"),
        ("a,b\n1,NA\n", "", "column 'b' has 'NA' in data row 1"),
        ("a,b\n1,2\n3\n", "", "column 'b' has '' in data row 2"),
        ("a,b\n1,2\n3,4,5\n", "", "line 3"),
        ("a;b\n1.000,5;2\n", "", "with no comma"),
        ("a,b\nx,2\n", "", "design.drop"),
        ("0,1,2\n5,3,4\n", "", "design.header"),
        ("a,b\n1,2\n1,3\n", "design.standardise=true", "'a' is constant"),
        (CSV, "design.drop=[e]", "no column 'e'"),
        (CSV, "n=20", "design=file sets it to 30"),
        (CSV, "design.subsample=true n=31", "fewer than n rows"),
        (CSV, "sparsity=4", "above p = 3"),
        (CSV, "truth=low_rank d1=2 d2=2", "3 columns, but d1·d2 = 4"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(lab, content, words, cause):
    if content is not None:
        lab.write("x.csv", content)
    with pytest.raises(ConfigError, match=cause):
        lab.load(f"{FILE} {words}")


def test_the_file_sets_the_sizes_and_kappa_and_its_edit_is_noticed(lab):
    lab.write("x.csv", CSV)
    replicate, cell = draw(lab, "sparsity=p-1")
    data = replicate.data(cell)
    assert np.array_equal(data.X, X) and data.truth.coef.tolist() == [10, 10, 0]
    assert data.sizes.kappa == pytest.approx(np.sqrt(np.mean(X**2)))
    first = lab.fits(FILE)["squared_error"]
    assert (lab.info.fixed["n"], lab.info.fixed["p"]) == (30, 3)
    lab.write("x.csv", (2 * FRAME).to_csv(index=False))
    assert not lab.fits(FILE)["squared_error"].equals(first)
    lab.fits(FILE)
    assert "6 reused" in lab.out


def test_a_subsample_changes_with_the_replicate_and_is_tested_on_the_other_rows(lab):
    lab.write("x.csv", CSV)
    words = "design.subsample=true design.standardise=true n=20"
    (replicate, cell), (other, _) = draw(lab, words), draw(lab, words, 1)
    rows, test = set(replicate.data(cell).X[:, 2]), set(replicate.clean(cell, "test ", 300).X[:, 2])
    assert (len(rows), len(test)) == (20, 10) and rows != set(other.data(cell).X[:, 2])
    assert (np.mean([*rows, *test]), np.std([*rows, *test])) == pytest.approx((0, 1))
