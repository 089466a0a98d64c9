"""Own factors, formulas and scenarios."""

import pytest

from sim import ConfigError

BASE = "methods: [sorted_huber]\nreplicates: 2\n"
SCENARIOS = f"""{BASE}
n: [30, 40]
p: 5
sparsity: 2
scenarios:
  clean: {{epsilon: 0}}
  vertical: {{epsilon: [0.1, 0.2], noise: student_t, noise.df: 5}}
  leverage: {{epsilon: 0.1, contamination: leverage, p: n / 5, _label_: Leverage points}}
"""


def cells(study, *names):
    return [
        tuple((study.info.fixed | label.factors)[name] for name in names) for label in study.labels
    ]


def load(lab, text, words=""):
    lab.write("s.yaml", text)
    return lab.load(words, "s.yaml")


def test_formulas_follow_their_factors_and_are_rounded(lab):
    text = f"{BASE}factors: {{ratio: [0.5, 2]}}\nn: [30, 90]\np: ratio * n\nsparsity: sqrt(n)"
    study = load(lab, text)
    assert cells(study, "ratio", "n", "p", "sparsity") == [
        *((0.5, 30, 15, 5), (0.5, 90, 45, 9), (2, 30, 60, 5), (2, 90, 180, 9))
    ]
    assert study.info.formulas == {"p": "ratio * n", "sparsity": "sqrt(n)"}
    assert cells(load(lab, text, "ratio=[1,4] n=30"), "p") == [(30,), (120,)]
    assert cells(load(lab, text, "'p=min(n, 50)'"), "p") == [(30,), (50,)]
    assert "ratio" not in load(lab, text, "p=20").info.swept
    assert cells(
        load(lab, text, "+factors.k=3 sparsity=k epsilon=k*0.1 n=30 ratio=1"), "epsilon"
    ) == [(0.3,)]


def test_a_log_spaced_grid_is_one_line(lab):
    study = load(
        lab, f"{BASE}n: {{_log_: [10, 1000, 5]}}", "methods.sorted_huber.lam={_log_:[0.01,1,3]}"
    )
    assert study.info.swept == {
        "n": [10, 32, 100, 316, 1000],
        "methods.sorted_huber.lam": [0.01, 0.1, 1],
    }


def test_laws_methods_and_metrics_ask_for_own_factors(lab):
    lab.write(
        "mine.py",
        """
        def fit(X, y, kind, k=0): return [k * (kind == "large-ish")] * 3
        def above(coef, limit): return bool(coef[0] > limit)
        """,
    )
    lab.write(
        "s.yaml",
        """
        factors: {rho: [0, 0.5], k: 2 * p, kind: [small, large-ish], limit: [1, 9]}
        p: 3
        sparsity: 1
        design: toeplitz
        methods: {mine: {_target_: mine.fit}}
        metrics: {above: {_target_: mine.above}}
        replicates: 1
        """,
    )
    fits = lab.fits(study="s.yaml")
    assert "4 to compute" in lab.out and len(fits) == 8 and lab.info.fixed["k"] == 6
    assert fits["above"].tolist() == ((fits["kind"] == "large-ish") & (fits["limit"] == 1)).tolist()
    designs = {trial.cell.design.arguments["rho"] for trial in lab.load(study="s.yaml").plan.trials}
    assert designs == {0, 0.5}


def test_an_option_may_follow_a_factor_or_a_formula(lab):
    text = f"""{BASE}
factors: {{df: [3, 30], norm: l1, tau: 2}}
n: 400
p: floor(0.29 * 100)
signal: tau
noise: {{student_t: {{df: df}}}}
design: {{student_t: {{df: 9}}}}
"""
    words = "methods.sorted_huber={lam:'2/sqrt(n)',penalty:norm,tau:1,A:sparsity}"
    trials = load(lab, text, f'"{words}"').plan.trials
    assert [(t.cell.noise.arguments["df"], t.cell.design.arguments["df"]) for t in trials] == [
        (3, 9),
        (30, 9),
    ]
    assert {"lam": 0.1, "penalty": "l1", "tau": 1, "A": 5}.items() <= trials[
        0
    ].method.arguments.items()
    assert trials[0].cell.shape == (29,)


def test_a_list_of_formulas_is_a_factor_beside_its_values(lab):
    study = load(lab, f"{BASE}n: [20, 80]\np: [n / 2, 2 * n]")
    assert cells(study, "p_formula", "p") == [
        ("n / 2", 10),
        ("2 * n", 40),
        ("n / 2", 40),
        ("2 * n", 160),
    ]


def test_a_table_whose_metric_an_override_removes_is_left_out(lab):
    lab.write("mine.py", "def fit(X, y): ...")
    text = "methods: {m: {_target_: mine.fit}}\nmetrics: [bias]\ntables: {a: {metrics: bias}}"
    assert "left out" in load(lab, text, "~metrics=bias").notices[0]


def test_scenarios_are_crossed_with_every_list(lab):
    study = load(lab, SCENARIOS)
    assert cells(study, "scenario", "n", "p", "epsilon", "noise", "contamination") == [
        *(("clean", n, 5, 0, "gaussian", "shift") for n in (30, 40)),
        *(("vertical", n, 5, e, "student_t", "shift") for n in (30, 40) for e in (0.1, 0.2)),
        *(("leverage", n, n // 5, 0.1, "gaussian", "leverage") for n in (30, 40)),
    ]
    assert study.info.labels["scenario"] == {"leverage": "Leverage points"}
    picked = load(lab, SCENARIOS, "scenario=vertical scenarios.vertical.noise.df=4 n=30")
    assert [trial.cell.noise.arguments["df"] for trial in picked.plan.trials] == [4, 4]
    assert len(load(lab, SCENARIOS, "~scenarios=vertical").labels) == 4
    assert len(load(lab, SCENARIOS, "+scenarios.far={magnitude:99,epsilon:0.3}").labels) == 10


@pytest.mark.parametrize("words", ["", "scenario=leverage", "noise=none methods=[lad]"])
def test_the_printed_config_of_scenarios_is_the_study(lab, words):
    text = f"{SCENARIOS}factors: {{k: [1, 2]}}\nsignal: 3 * k"
    codes = [trial.code for trial in load(lab, text, words).plan.trials]
    assert lab.main(f"run study=s.yaml {words} --cfg job") == 0
    assert [trial.code for trial in load(lab, lab.out).plan.trials] == codes


@pytest.mark.parametrize(
    ("text", "words", "cause"),
    [
        ("n: p\np: 2 * sparsity\nsparsity: n / 9", "", "cycle: .*→"),
        ("p: 2 * m", "", "unknown factor 'm'"),
        ("p: sqr(n)", "", "p: 'sqr.n.' is not allowed"),
        ("factors: {k: 2 * nn}\np: k", "", "did you mean n"),
        ("n: [10, 100]\np: n - 50", "", "p: n - 50 at n=10: must be at least 1, not -40"),
        ("n: [100, 4]\np: n\nsparsity: 5", "", "sparsity: 5 is above p = 4"),
        ("sigma: 1 / epsilon", "", "at epsilon=0.0: must be finite"),
        ("factors: {k: [a, b]}\np: 2 * k", "", "needs numbers"),
        ("factors: {k: [1, 2]}", "", "k: would have no effect"),
        ("factors: {n: 3}", "", "standard"),
        ("factors: {tau: 3}\nsignal: tau", "", "methods.sorted_huber has an option of this name"),
        ("factors: {df: 5}\nnoise: student_t\ndesign: student_t", "", "has an option of this"),
        ("", "methods.sorted_huber.lam=2*m*n", "unknown factor 'm'"),
        ("", "methods.sorted_huber.lam=1-n", "lam: must be at least 0"),
        ("scenarios: {a: {methods.sorted_huber.lam: 1}}", "", "a factor of your own"),
        ("factors: {method: 3}", "", "uses this name"),
        ("factors: {q: 0.1}", "", r"q \(which methods.sorted_huber takes\)"),
        ("factors: {ratio: 1}\np: ratio * n", "ratoi=2", "did you mean ratio"),
        ("scenarios: {a: {epsilom: 0}}", "", "did you mean epsilon"),
        ("scenarios: {a: {rank: 3}}", "", "scenarios.a.rank: would have no effect"),
        ("scenarios: {a: {sparsity: 999}}", "", "in the scenario a"),
        ("scenarios: {a: {contamination: none, epsilon: 0.1}}", "", "contamination=none sets it"),
        ("scenarios: {a: {epsilon: 0.1}}", "epsilon=0.2", "every scenario sets it"),
        ("scenarios: {a: {noise: skewed}}", "noise=student_t", "every scenario sets it"),
        ("scenarios: {clean: {}}", "scenario=claen", "did you mean clean"),
        ("scenarios: {clean: {}}", "scenarios.claen.n=3", "did you mean clean"),
        ("scenarios: {a: {n: 50}}\nn: 60\nsignal: ${n}", "", "no one value"),
        ("", "scenario=a", "no scenarios"),
        ("truth: low_rank\ndesign: entries\ncontamination: leverage", "", "dense design"),
        ("noise: {_target_: mine.noise}\nsigma: [1, 2]", "", "sigma: it varies, but the data"),
        (
            "noise: {_target_: mine.noise}\nscenarios: {a: {}, b: {sigma: 2}}",
            "",
            "sigma: it varies",
        ),
        ("metrics: {coverage: {among: 100}}", "", "no coefficient with this index"),
        ("metrics: {m: {_target_: mine.metric}}", "", "no method returns one"),
    ],
)
def test_a_mistake_in_the_grid_is_refused_by_name(lab, text, words, cause):
    lab.write("mine.py", "def noise(rng, size): ...\ndef metric(cofe): ...")
    with pytest.raises(ConfigError, match=cause):
        load(lab, BASE + text, words)


def test_a_fixed_sigma_may_describe_a_law_that_does_not_take_it(lab):
    lab.write("mine.py", "def noise(rng, size): ...")
    study = load(lab, BASE + "noise: {_target_: mine.noise}\nsigma: 2")
    assert study.plan.trials[0].method.arguments["sigma"] == 2
