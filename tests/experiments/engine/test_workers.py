import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from experiments import toys
from experiments.toys import Gradient, config

import kinlearn
from kinlearn.experiments import Results, run

TESTS = str(Path(__file__).parents[2])


@pytest.fixture(autouse=True)
def _workers_can_import_the_toys(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", TESTS, prepend=os.pathsep)


def totals(results, learner="mine"):
    return results["main"].score(learner).totals.tolist()


def measured(results, name):
    return {record["measures"][name] for record in results["main"].score("mine").records}


def test_processes_give_the_same_figures_and_outlive_a_crash(tmp_path):
    learners = {"crash": toys.dying, "mine": Gradient}
    settings = config(learners=learners, seeds=1, measures=[toys.whereabouts])
    results = run(settings, tmp_path / "two", workers=2)
    assert totals(results) == totals(run(config(seeds=1), tmp_path / "one"))
    assert os.getpid() not in measured(results, "pid")
    assert results.failures == ["crash failed in study main (seed=1000): its process died"]


def test_a_script_with_no_main_guard_that_ran_a_kernel_first(tmp_path):
    script = """
import numpy as np
from experiments import toys
from kinlearn.envs import MDPFamily
from kinlearn.experiments import run

def coins():
    return MDPFamily(np.ones((3, 1, 2, 1)), [[0.0, 1.0]], horizon=4)

coins().start_states([0], np.random.default_rng(0))
settings = {"problem": coins, "learners": {"mine": "Uniform"}, "measures": [toys.whereabouts]}
run(settings | {"play": {"episodes": 2}, "seeds": 4}, "out", workers=4)
"""
    (tmp_path / "script.py").write_text(script)
    fresh = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=os.environ | fresh, check=True)
    results = Results(tmp_path / "out")
    assert not results.unfinished
    assert measured(results, "threads") == {1}


def test_after_a_kill_the_same_command_gives_the_same_figures(tmp_path):
    script = """
import sys
from experiments import toys
from kinlearn.experiments import run
run(toys.config(learners={"mine": {"use": toys.slow, "pause": 0.3}}, seeds=8), sys.argv[1])
"""
    folder = tmp_path / "killed"
    with subprocess.Popen([sys.executable, "-c", script, folder]) as process:
        while process.poll() is None and not list(folder.glob("runs/*.json")):
            time.sleep(0.01)
        process.kill()
    before = {file: file.stat().st_mtime_ns for file in folder.glob("runs/*.json")}
    assert 0 < len(before) < 8
    resumed = run(config(learners={"mine": {"use": toys.slow, "pause": 0.3}}, seeds=8), folder)
    assert totals(resumed) == totals(run(config(seeds=8), tmp_path / "straight"))
    assert len(list(folder.glob("runs/*.json"))) == 8
    assert all(file.stat().st_mtime_ns == stamp for file, stamp in before.items())


def test_a_dask_cluster_survives_a_lost_worker_and_shares_no_folder(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    theirs.mkdir()
    ours.mkdir()
    monkeypatch.chdir(theirs)
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path / "dask"),
    ) as cluster:
        monkeypatch.chdir(ours)
        once = {"use": toys.dying_once, "marker": str(tmp_path / "died")}
        settings = config(learners={"mine": once, "bad": toys.raising}, measures=[toys.whereabouts])
        results = run(settings, "out", scheduler=cluster.scheduler_address)
    assert (tmp_path / "died").exists()
    assert totals(results) == totals(run(config(), "local"))
    assert os.getpid() not in measured(results, "pid")
    assert [failure.split()[0] for failure in results.failures] == ["bad"]
    assert not list(theirs.iterdir())


def small_cluster(tmp_path, **options):
    return pytest.importorskip("distributed").LocalCluster(
        host="127.0.0.1",
        n_workers=1,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={
            "dashboard": False,
            "dashboard_address": "127.0.0.1:0",
            "allowed_failures": 0,
        },
        local_directory=str(tmp_path / "dask"),
        **options,
    )


def test_on_dask_a_run_that_kills_its_worker_fails_alone(tmp_path):
    settings = config(learners={"crash": toys.dying, "mine": Gradient}, seeds=1)
    with small_cluster(tmp_path, processes=True) as cluster:
        results = run(settings, tmp_path / "out", scheduler=cluster.scheduler_address)
    assert results.failures == ["crash failed in study main (seed=1000): its process died"]
    assert totals(results) == totals(run(config(seeds=1), tmp_path / "local"))


def test_when_a_cluster_drops_the_runs_its_other_version_is_named(tmp_path):
    with small_cluster(tmp_path, processes=False, protocol="tcp") as cluster:
        scheduler = cluster.scheduler
        report = scheduler.handlers["versions"](packages=["kinlearn"])
        report["packages"]["distributed"] = "2020.1"
        scheduler.handlers["versions"] = lambda packages: report
        scheduler.stream_handlers["update-graph"] = lambda keys, **_: scheduler.report(
            {"op": "cancelled-keys", "keys": list(keys)}
        )
        with pytest.raises(kinlearn.InputError, match=r"the scheduler has distributed 2020\.1"):
            run(config(seeds=1), tmp_path / "out", scheduler=cluster.scheduler_address)


def test_it_runs_with_nowhere_to_keep_a_cache(tmp_path):
    # A file where a cache folder should be stops even the superuser from writing there.
    source = Path(kinlearn.__file__).parent
    install = shutil.copytree(source, tmp_path / "kinlearn", ignore=lambda *_: ["__pycache__"])
    for package in list(install.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "mine.toml").write_text(
        'problem = { use = "river", concentration = 20, n_tasks = 2 }\n'
        "play.episodes = 2\nlearners.Uniform = {}\nseeds = 1"
    )
    command = [sys.executable, "-m", "kinlearn", "run", "mine.toml", "--out=out", "--workers=1"]
    subprocess.run(command, cwd=tmp_path, env={"HOME": str(tmp_path / "home")}, check=True)
    assert (tmp_path / "out/report.html").exists()
    assert not list(tmp_path.rglob("*.nbi"))
