import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from sim.cli import main
from sim.config.load import Loader
from sim.config.overrides import parse
from sim.run.display import Display
from sim.run.pool import Pool
from sim.run.runner import Runner

# As the installed command starts: without the current folder on its path.
START = "import sys; del sys.path[0]; import sim.cli; sys.exit(sim.cli.main())"
TINY = """
n: 40
p: 5
sparsity: 2
epsilon: [0, 0.1]
replicates: 3
contamination: shift_first
methods:
  sorted_huber: {_base_: paper/sorted_huber, tau: 1, lam: 0.5}
"""


@pytest.fixture(scope="session")
def pool():
    """Workers for all tests, since starting them costs more than a tiny study."""
    pool = Pool(2)
    yield pool
    pool.close()


@pytest.fixture
def shared_workers(pool, monkeypatch):
    class Borrowed:
        size = pool.size
        chunk_seconds, start, run = pool.chunk_seconds, pool.start, pool.run

        def close(self):
            pass

    monkeypatch.setattr("sim.run.runner.Pool", lambda size: Borrowed())


class Lab:
    """A user's folder, with the study tiny.yaml."""

    def __init__(self, pool, capsys):
        self.pool, self.capsys = pool, capsys
        self.write("tiny.yaml", TINY)

    def write(self, name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text), encoding="utf-8")

    def load(self, words="", study="tiny.yaml", folders=()):
        (overrides,) = parse(shlex.split(words), multirun=True)
        return Loader([Path(folder) for folder in folders]).load(study, overrides, "test")

    def fits(self, words="", study="tiny.yaml"):
        """Run without a report. What the run said is left in `out` and `err`."""
        runner = Runner(Display())
        runner.pool = self.pool
        fits, self.info = runner.complete(self.load(words, study))
        self.out, self.err = self.capsys.readouterr()
        return fits

    def main(self, words):
        status = main(shlex.split(words))
        self.out, self.err = self.capsys.readouterr()
        return status

    def start(self, words, **options):
        command = [sys.executable, "-c", START, *shlex.split(words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen(command, **pipes, **options)


@pytest.fixture
def lab(tmp_path, monkeypatch, pool, capsys):
    folder = tmp_path / "mon étude"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return Lab(pool, capsys)
