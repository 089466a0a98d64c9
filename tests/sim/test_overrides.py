"""Overrides do what they say, or are refused."""

import pytest
from hydra.core.singleton import Singleton

from sim import ConfigError
from sim.config.overrides import parse

MINE = "+methods.mine._target_=mine.fit"


def value(word):
    ((override,),) = parse([word], multirun=True)
    return override.value


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("n=sort(range(200,700,200),reverse=true)", [600, 400, 200]),
        ("n=sort(range(700,50,-300))", [100, 400, 700]),
        ("n=[range(10,40,10)]", [10, 20, 30]),
        ("n=range(start=1,stop=3)", [1, 2]),
        ("epsilon=range(0,0.4,0.1)", [0, 0.1, 0.2, 0.3]),
        ("epsilon=range(0.1,0.4,0.1)", [0.1, 0.2, 0.3]),
        ("methods.m.w=[1,2],[3,4]", [[1, 2], [3, 4]]),
        ("methods.m.w='no'", "no"),
        ("methods.m.w='range(1,3)'", "range(1,3)"),
        ("methods.m.w=none", "none"),
        ("methods.m._label_=No (really), é", "No (really), é"),
        ("design.path=données (1).csv", "données (1).csv"),
        ("p=n / (2*log(n))", "n / (2*log(n))"),
    ],
)
def test_a_value_is_read_as_it_is_meant(word, expected):
    assert value(word) == expected


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("methods.mine.w=no", "write false"),
        ("methods.mine.w=[1,On]", "write true"),
        ("methods.mine.w=None", "write null"),
        ("methods.mine.w=???", "Missing"),
        ("methods.mine.w=[1,2", "brackets"),
        ("methods.mine.w={a:1", "brackets"),
        ("methods.mine.w=choice(1,2", "brackets"),
        ("noise=glob(*)", "list the values"),
        ("n=interval(1,2)", "list the values"),
        ("n=range(1,5,0)", "step"),
        ("seed=range(0,1e18)", "the limit is"),
        ("seed=sort(range(0,1000000))", "the limit is"),
        ("replicates=range(1,5000)", "runs; the limit"),
        ("~methods=absent", "absent is not among"),
        ("~n=41", "its value is 40"),
    ],
)
def test_a_value_that_could_be_misread_is_refused(lab, word, cause):
    lab.write("mine.py", "def fit(X, y, w=None): ...")
    with pytest.raises(ConfigError, match=cause):
        lab.load(f"{MINE} '{word}'")


def test_a_removal_takes_only_what_it_names(lab):
    added = "+methods=[huber,zero] +metrics=[bias,coverage]"
    info = lab.load(f"{added} ~methods=huber ~metrics=bias").info
    assert (list(info.methods), list(info.metrics)) == (
        ["sorted_huber", "zero"],
        ["squared_error", "coverage"],
    )
    assert list(lab.load(f"{added} ~methods=[huber,zero]").info.methods) == ["sorted_huber"]


def test_null_and_the_word_none_are_two_levels(lab):
    lab.write("mine.py", "def fit(X, y, w=None): ...")
    assert lab.load(f"{MINE} methods.mine.w=[null,none]").info.swept["methods.mine.w"] == [
        "null",
        '"none"',
    ]


def test_lists_of_methods_are_runs_of_their_own():
    jobs = parse(["methods=[huber,zero],[lad]"], multirun=True)
    assert [override.value for (override,) in jobs] == [["huber", "zero"], ["lad"]]


def test_runs_that_differ_in_the_environment_get_folders_of_their_own(lab, monkeypatch):
    lab.write("array.yaml", "methods: [zero]\nseed: ${oc.env:TASK}")
    folders = set()
    for task in "121":
        monkeypatch.setenv("TASK", task)
        folders.add(lab.load(study="array.yaml").folder)
    assert len(folders) == 2


def test_a_defaults_list_keeps_hydras_order(lab):
    lab.write("conf/study/a/base.yaml", "{methods: [zero], n: 10, p: 7}")
    lab.write("conf/study/a/early.yaml", "{defaults: [_self_, base], n: 20, sparsity: 1}")
    lab.write("conf/study/late.yaml", "{defaults: [a/early], p: 8}")
    fixed = lab.load(study="late", folders=["conf"]).info.fixed
    assert (fixed["n"], fixed["p"], fixed["sparsity"]) == (10, 8, 1)
    lab.write("conf/study/a/base.yaml", "defaults: [/study/late]")
    with pytest.raises(ConfigError, match="builds on itself"):
        lab.load(study="late", folders=["conf"])


def test_a_config_leaves_hydras_global_state(lab):
    before = repr(Singleton._instances)
    lab.load("n=range(30,32)")
    assert repr(Singleton._instances) == before
