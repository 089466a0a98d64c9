import numpy as np
import pandas as pd
import pytest

from sim.config.load import Loader
from sim.config.overrides import parse
from sim.run.chunks import Chunker
from sim.run.replicate.pieces import PieceRunner


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.fixture(scope="session")
def load():
    loader = Loader()

    def load(study, words=""):
        (overrides,) = parse(words.split())
        return loader.load(f"theory/{study}", overrides, "test")

    return load


@pytest.fixture(scope="session")
def fits(load):
    """Solve a study in this process, with no store and no report. Every fit must succeed."""

    def fits(study, words="", replicates=1):
        loaded = load(study, words)
        runner = PieceRunner(loaded.plan)
        missing = np.ones((replicates, len(loaded.plan.trials)), bool)
        pieces = (piece for group in Chunker(loaded.plan).pieces(missing) for piece in group)
        rows = [row for piece in pieces for row in runner.run(piece)]
        assert [
            row
            for row in rows
            if row.status not in ("converged", "ok") or row.message or row.remark
        ] == []
        return pd.DataFrame(
            {"method": label.method, **label.factors}
            | {
                name: row.values[place]
                for name, place in zip(loaded.metrics, label.places, strict=True)
            }
            for label in loaded.labels
            for row in rows
            if row.trial == label.trial
        )

    return fits
