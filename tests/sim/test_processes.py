"""Real processes: signals, several runs at once, and a Dask cluster on loopback."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

from sim.run.pool import Pool
from sim.run.resources import CGROUP_V1, CGROUP_V2, cgroup_room

# It waits, from its `free`th call on, for as long as the file `gate` exists.
GATED = """
import os, time
import numpy as np

calls = 0

def fit(X, y):
    global calls
    calls += 1
    while calls > {free} and os.path.exists({gate!r}):
        open({gate!r} + f"-{{os.getpid()}}", "w").close()
        time.sleep(0.02)
    return np.linalg.lstsq(X, y)[0] + np.random.rand()
"""
WORDS = "+methods.mine._target_=mine.fit replicates=12"


def gated(lab, free):
    gate = Path("gate").resolve()
    lab.write("mine.py", GATED.format(gate=str(gate), free=free))
    expected = numbers(lab.fits(WORDS))
    shutil.rmtree("outputs")
    gate.touch()
    return gate, expected


def numbers(fits):
    return fits[["epsilon", "method", "replicate", "status", "squared_error", "gap"]]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_results_are_identical_for_any_number_of_workers(lab):
    words = "replicates=6 epsilon=[0,0.3] +methods=[paper/huber]"
    two = lab.fits(words, "paper/sparse_eps")
    shutil.rmtree("outputs")
    lab.pool = Pool(1)
    one = lab.fits(words, "paper/sparse_eps")
    lab.pool.close()
    assert_frame_equal(numbers(one), numbers(two), check_exact=True)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_stopped_run_leaves_no_worker_and_resumes_to_the_same_numbers(lab, name, status):
    gate, expected = gated(lab, free=5)
    run = lab.start(
        f"run study=tiny.yaml {WORDS} n_jobs=1",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_for(lambda: list(Path().glob("gate-*")))
    if name == "SIGKILL":
        wait_for(lambda: list(Path("outputs").rglob("*.parquet")))
    workers = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(getattr(signal, name))
    _, err = run.communicate(timeout=30)
    assert run.returncode == status and "Traceback" not in err
    assert workers
    wait_for(lambda: not any(map(is_running, workers)), 10)
    gate.unlink()
    assert_frame_equal(numbers(lab.fits(WORDS)), expected, check_exact=True)
    assert (" 11 reused" in lab.out) if name != "SIGKILL" else (" 0 reused" not in lab.out)


def test_two_runs_at_once_and_an_edit_during_them(lab):
    gate, expected = gated(lab, free=3)
    lab.write("random.py", "raise SystemExit('this stood in for the library')")
    runs = [lab.start(f"run study=tiny.yaml {WORDS} n_jobs=1 out=out") for _ in range(2)]
    wait_for(lambda: len(list(Path().glob("gate-*"))) == 2)
    source = Path("mine.py").read_bytes()
    lab.write("mine.py", "raise RuntimeError")
    gate.unlink()
    assert [run.communicate()[1] for run in runs] == ["", ""]
    assert len(pd.read_parquet("out/fits.parquet")) == 48
    Path("mine.py").write_bytes(source)
    assert_frame_equal(numbers(lab.fits(WORDS)), expected, check_exact=True)
    assert "48 reused" in lab.out


def test_a_cluster_gives_the_same_numbers_and_survives_losing_a_worker(lab, tmp_path):
    distributed = pytest.importorskip("distributed")
    gate, expected = gated(lab, free=3)
    remote = tmp_path / "remote"
    remote.mkdir()
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50
    ) as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1"]
        command += ["--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        command += ["--dashboard-address=127.0.0.1:0"]
        workers = [subprocess.Popen(command, cwd=remote, stderr=subprocess.DEVNULL) for _ in "ab"]
        run = lab.start(f"run study=tiny.yaml {WORDS} scheduler={address} out=out")
        try:
            wait_for(lambda: len(list(Path().glob("gate-*"))) == 2)
            children = [psutil.Process(worker.pid).children() for worker in workers]
            workers[0].kill()
            wait_for(lambda: not any(map(is_running, children[0])), 10)
            gate.unlink()
            _, err = run.communicate(timeout=90)
        finally:
            for process in (*workers, run):
                process.kill()
                process.wait()
    assert run.returncode == 0, err
    assert_frame_equal(numbers(lab.fits(WORDS)), expected, check_exact=True)
    assert "48 reused" in lab.out


def test_a_script_without_a_main_guard_runs_once_and_keeps_its_environment(lab):
    lab.write(
        "script.py",
        """
        import multiprocessing, os, sim
        print("started")
        os.environ["OMP_NUM_THREADS"] = "3"
        before = dict(os.environ)
        def threads(X, y): return [float(os.environ["OMP_NUM_THREADS"])] * X.shape[1]
        def first(coef): return coef[0]
        report = sim.run_study(
            "tiny.yaml", "methods=[]", methods={"threads": threads}, metrics={"first": first},
            n_jobs=2, quiet=True,
        )
        print(set(report.fits["first"][report.fits["method"] == "threads"]), os.environ == before)
        multiprocessing.set_start_method("spawn")  # raises once it is fixed
        """,
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["started", "{1.0} True"]


def test_a_killed_workers_children_end_with_it(lab):
    lab.write(
        "mine.py",
        """
        import os, signal
        from concurrent.futures import ProcessPoolExecutor

        def fit(X, y):
            with ProcessPoolExecutor(1) as pool:
                open("pid", "w").write(str(pool.submit(os.getpid).result()))
                os.kill(os.getpid(), signal.SIGKILL)
        """,
    )
    fits = lab.fits(f"methods=[] {WORDS} replicates=1 epsilon=0")
    assert "signal 9" in fits["message"][0]
    pid = int(Path("pid").read_text())
    wait_for(lambda: not psutil.pid_exists(pid) or not is_running(psutil.Process(pid)), 10)


def test_a_worker_is_replaced_after_a_memory_error(lab):
    lab.write(
        "mine.py",
        """
        held = []
        def fit(X, y):
            held.append(1)
            if len(held) > 5:
                raise MemoryError
            return X[0]
        """,
    )
    statuses = lab.fits(f"methods=[] {WORDS} replicates=7")["status"]
    assert 1 <= (statuses == "error").sum() <= 2


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_a_study_runs_inside_a_worker_of_joblibs(lab, backend):
    lab.write(
        "script.py",
        f"""
        import joblib, sim
        def run():
            return len(sim.run_study("tiny.yaml", "methods=[zero]", n_jobs=1, quiet=True).fits)
        if __name__ == "__main__":
            print(joblib.Parallel(2, backend="{backend}")([joblib.delayed(run)()]))
        """,
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout.strip() == "[6]", done.stderr


@pytest.mark.parametrize("version", [1, 2])
def test_the_memory_that_is_left_in_a_control_group(lab, version):
    line, (mount, *files, idle) = {
        1: ("4:cpu,memory:/job/step", CGROUP_V1),
        2: ("0::/job/step", CGROUP_V2),
    }[version]
    lab.write("proc/self/cgroup", f"7:pids:/other\n{line}\n")
    for name, content in zip(files, ["1000", "700", f"cache 5\n{idle} 100"], strict=True):
        lab.write(f"{mount}/job/{name}", content)
    assert list(cgroup_room(Path.cwd())) == [400]
