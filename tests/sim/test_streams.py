import numpy as np

from sim.run.replicate.calls import Caller
from sim.run.replicate.data import Replicate
from sim.run.replicate.streams import stream


def draw(lab, words, replicate=0, study="tiny.yaml"):
    plan = lab.load(words, study).plan
    source = Replicate(Caller(plan.sources), replicate)
    return [source.data(trial.cell) for trial in plan.trials]


def test_cells_share_their_design_and_noise(lab):
    plain, other = draw(lab, "epsilon=0.1 sparsity=[1,4] sigma=2")
    assert plain.X is other.X
    np.testing.assert_allclose(plain.y_clean - plain.mean, other.y_clean - other.mean, atol=1e-12)
    assert np.count_nonzero(plain.y != plain.y_clean) == 4


def test_a_cells_data_does_not_depend_on_the_rest_of_the_grid(lab):
    study, words = "paper/lowrank_eps", "solver=converged epsilon=0.1"
    (alone,) = draw(lab, f"{words} n=30 rank=2", study=study)
    among = draw(lab, f"{words} n=[50,30] rank=[3,2]", study=study)[-1]
    assert np.array_equal(alone.X, among.X) and np.array_equal(alone.y, among.y)


def test_seeds_replicates_and_components_have_streams_of_their_own(lab):
    firsts = []
    for seed, replicate in [(0, 0), (0, 1), (1, 0)]:
        data = draw(lab, f"seed={seed} sparsity=0", replicate)[0]
        firsts += [data.X.flat[0], data.y_clean[0]]
    assert len(set(firsts)) == 6


def test_a_stream_is_numpys_own_for_its_key():
    ours = stream(7, 3, "truth")
    plain = np.random.default_rng(np.random.SeedSequence(7, spawn_key=(3, 2)))
    for first, second in [(ours, plain), *zip(ours.spawn(2), plain.spawn(2), strict=True)]:
        assert first.random() == second.random()
        assert first.spawn(1)[0].random() == second.spawn(1)[0].random()


def test_the_truth_is_redrawn_unless_it_is_fixed(lab):
    def truths(words):
        return [draw(lab, f"n=20 {words}", k, "paper/lowrank_eps")[0].truth.coef for k in (0, 1)]

    assert not np.allclose(*truths(""))
    assert np.array_equal(*truths("redraw_truth=false"))


def test_random_outlier_sets_are_nested(lab):
    lab.write(
        "mine.py",
        """
        def attack(rng, y, count):
            y[rng.permutation(len(y))[:count]] += 1
            return y
        """,
    )
    cells = draw(lab, "contamination._target_=mine.attack epsilon=[0.1,0.25]")
    few, many = (set(np.flatnonzero(data.y != data.y_clean)) for data in cells)
    assert (len(few), len(many)) == (4, 10)
    assert few < many
