import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd
import pytest
from experiments import toys
from experiments.toys import PROBLEM, Gradient, config

from kinlearn.envs import BanditProblem, MDPFamily, Offer, Outcome
from kinlearn.experiments import Results, run
from kinlearn.inputs import InputError

FORMAT_1 = Path(__file__).parent / "format1"


def stored(folder):
    return {file.name: file.stat().st_mtime_ns for file in (folder / "runs").glob("*.json")}


class Swap(BanditProblem):
    """Two arms that trade the means 0.8 and 0.2 half way."""

    n_tasks, dimension, rounds = 1, 2, 100

    def __init__(self, delay=0):
        self.delay, self.round = delay, 0

    def offer(self):
        self.round += 1
        return Offer(np.arange(1), np.eye(2))

    def pull(self, actions):
        means = np.array([0.8, 0.2] if self.round <= 50 else [0.2, 0.8])
        return Outcome(means[actions], 0.8 - means[actions])


class FirstArm:
    def __init__(self):
        self.asked, self.lag = 0, 0

    def choose(self, tasks, features, available):
        self.asked += 1
        return SimpleNamespace(action=np.zeros(1, dtype=int), id=self.asked)

    def observe(self, ids, rewards):
        self.lag = self.asked - ids


def test_a_users_problem_and_learner_get_exact_regret(tmp_path):
    results = run({"problem": Swap, "learners": {"first": FirstArm}, "seeds": 1}, tmp_path)
    record = results["main"].score("first").records[0]
    assert record["regret"] == pytest.approx(30)
    assert record["curve"] == pytest.approx([0] * 50 + list(0.6 * np.arange(1, 51)))


def test_late_rewards_and_measures(tmp_path):
    def lag(learner):
        return {"lag": learner.lag}

    settings = {"problem": {"use": Swap, "delay": 10}, "learners": {"first": FirstArm}, "seeds": 1}
    assert run(settings | {"measures": [lag]}, tmp_path).summary()[0]["mean_lag"] == 10
    row = run(settings | {"watch": [lag]}, tmp_path).summary()[0]
    assert (row["mean_lag"], row["mean_lag_min"]) == (9, 0)


@pytest.mark.parametrize(
    ("play", "scored"), [({}, 3), ({"use": "in_turn", "training_tasks": 1}, 2)]
)
def test_uniform_play_of_mdps_has_the_regret_of_a_coin(tmp_path, play, scored):
    def coins():
        return MDPFamily(np.ones((3, 1, 2, 1)), [[0.0, 1.0]], horizon=4)

    settings = {"problem": coins, "play": play | {"episodes": 100}, "learners": {"Uniform": {}}}
    score = run(settings, tmp_path)["main"].score("Uniform")
    assert score.regret.value == pytest.approx(scored * 100 * 4 / 2, rel=0.04)
    assert score.records[0]["steps"][-1] == 100


def test_labels_order_and_company_do_not_change_a_run(tmp_path):
    first = run(config(), tmp_path / "a")["main"]
    learners = {"new": {"use": Gradient, "step": 0.1}, "renamed": Gradient, "uniform": "Uniform"}
    second = run(config(learners=learners), tmp_path / "b")["main"]
    assert second.score("renamed").totals.tolist() == first.score("mine").totals.tolist()
    assert second.score("uniform").totals.tolist() == first.score("uniform").totals.tolist()
    assert len(set(first.score("mine").totals)) == 3


def test_resuming_plays_only_what_is_missing_or_damaged(tmp_path):
    run(config(), tmp_path)
    summary, before = (tmp_path / "summary.csv").read_bytes(), stored(tmp_path)
    lost, cut, *kept = before
    (tmp_path / "runs" / lost).unlink()
    (tmp_path / "runs" / cut).write_text('{"format": 1, "ke')
    assert Results(tmp_path).unfinished == 2
    run(config(), tmp_path)
    assert (tmp_path / "summary.csv").read_bytes() == summary
    assert all(stored(tmp_path)[name] == before[name] for name in kept)


def test_a_sweep_and_a_tuning_grid(tmp_path):
    learners = {"uniform": "Uniform", "mine": {"use": Gradient, "tune": {"step": [-1, 0, 0.5]}}}
    settings = config(learners=learners, sweep={"problem": {"rounds": [20, 80]}})
    study = run(settings, tmp_path)["main"]
    assert len(stored(tmp_path)) == 2 * 4 * 3
    assert study.score("mine", 80).tuned == {"step": 0.5}
    assert study.at_edge(study.score("mine", 80)) == ["step"]
    assert study.ratio(study.score("mine", 80)).high < 1
    assert study.exponent("uniform").value == pytest.approx(1, abs=0.1)


def test_sweeping_one_learner_plays_the_others_once(tmp_path):
    results = run(config(sweep={"learners.mine.step": [0.1, 0.2, 0.4]}), tmp_path)
    assert len(stored(tmp_path)) == (1 + 3) * 3
    assert len({score.regret.value for score in results["main"].series("mine")}) == 3


def test_a_star_sweeps_every_learner(tmp_path):
    settings = config(learners={"a": Gradient, "b": Gradient}, sweep={"learners.*.step": [0, 0.5]})
    study = run(settings, tmp_path)["main"]
    for label in "ab":
        steps = [score.finished[0]["settings"]["learner"]["step"] for score in study.series(label)]
        assert steps == [0, 0.5]


def test_a_failed_run_spares_the_others_and_is_tried_again(tmp_path):
    results = run(config(learners={"bad": toys.raising, "mine": Gradient}), tmp_path)
    (failure,) = results.failures
    assert "bad failed" in failure
    assert "ZeroDivisionError: a bug of the user's" in failure
    assert "in raising" in (tmp_path / "failures.txt").read_text()
    assert [row["seeds"] for row in results.summary()] == [0, 3]
    assert not run(config(), tmp_path).failures
    assert not (tmp_path / "failures.txt").exists()


@pytest.mark.parametrize(
    ("change", "wrong", "right"),
    [
        ({"seed": 3}, "seed", "seeds"),
        ({"studies": [{"sweeps": {}}]}, "sweeps", "sweep"),
        ({"problem": PROBLEM | {"dimensions": 3}}, "dimensions", "dimension"),
        ({"problem": "linearbandit"}, "linearbandit", "LinearBandits"),
        ({"learners": {"a": "Unifrom"}}, "Unifrom", "Uniform"),
        ({"learners": {"a": {"use": Gradient, "tune": {"stpe": [1]}}}}, "stpe", "step"),
        ({"learners": {"a": {"use": Gradient, "tuen": {}}}}, "tuen", "tune"),
        ({"sweep": {"tasks": [1]}}, "tasks", "problem.tasks"),
        ({"sweep": {"problem.task": [1]}}, "task", "tasks"),
        ({"play": {"episode": 3}}, "episode", "episodes"),
        ({"baseline": "mien"}, "mien", "mine"),
        ({"watch": ["coverge"]}, "coverge", "coverage"),
    ],
)
def test_a_mistyped_key_is_named_with_the_nearest_right_one(tmp_path, change, wrong, right):
    with pytest.raises(InputError, match=f"'{wrong}'; did you mean '{right}'"):
        run(config(**change), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seeds": 0}, "seeds"),
        ({"format": 2}, "upgrade"),
        ({"name": "../up"}, "name"),
        ({"learners": {}}, "learners"),
        ({"learners": {"a": "os.system"}}, "unknown learner"),
        ({"learners": {"a": Gradient(1, 1, 0)}}, "a class or a function"),
        ({"sweep": {"problem.tasks": 3}}, "must be a list"),
        ({"sweep": {"problem.tasks": range(2000)}, "seeds": 2000}, "more than 1,000,000"),
        ({"studies": [{}, {}]}, "name of its own"),
    ],
)
def test_other_mistakes_say_what_to_change(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        run(config(**change), tmp_path)


def test_pandas_and_duckdb_read_the_folder(tmp_path):
    expected = run(config(), tmp_path)["main"].score("mine").regret.value
    summary = pd.read_csv(tmp_path / "summary.csv").set_index("learner")
    assert summary.regret["mine"] == pytest.approx(expected)
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert runs[runs.learner == "mine"].regret.mean() == pytest.approx(expected)
    query = "select avg(regret) from read_json(?) where settings.learner.use = 'Gradient'"
    found = duckdb.connect().execute(query, [str(tmp_path / "runs/*.json")]).fetchone()
    assert found[0] == pytest.approx(expected)


def test_a_folder_and_a_config_of_format_1_still_open(tmp_path):
    kept = pd.read_csv(FORMAT_1 / "summary.csv")
    assert [row["regret"] for row in Results(FORMAT_1).summary()] == pytest.approx(kept.regret)
    results = run(FORMAT_1 / "config.toml", tmp_path)
    assert not results.failures
    assert [row["learner"] for row in results.summary()] == kept.learner.tolist()


def test_a_later_format_or_a_strangers_folder_is_left_alone(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "out")
    manifest = json.loads((folder / "experiment.json").read_text())
    for content, cause in ((manifest | {"format": 999}, "upgrade"), ({"a": 1}, "not kinlearn's")):
        (folder / "experiment.json").write_text(json.dumps(content))
        with pytest.raises(InputError, match=cause):
            run(config(), folder)
        assert json.loads((folder / "experiment.json").read_text()) == content


def test_each_tasks_regret_is_kept_with_the_worst(tmp_path):
    def unequal():
        return MDPFamily(np.ones((3, 1, 2, 1)), [[[0, 1]], [[0, 5]], [[0, 2]]], horizon=1)

    first = {"use": "FixedPolicy", "q_values": np.array([[[1.0, 0.0]]])}
    play = {"use": "in_turn", "episodes": 4, "training_tasks": 1}
    results = run({"problem": unequal, "play": play, "learners": {"a": first}}, tmp_path)
    score = results["main"].score("a")
    assert {task: regret.value for task, regret in score.by_task().items()} == {1: 20, 2: 8}
    assert score.worst_task.value == results.summary()[0]["worst_task"] == 20
    assert np.isnan(Results(FORMAT_1).studies[0].scores[0].worst_task.value)


def test_results_show_themselves_briefly_and_as_frames(tmp_path):
    results = run(config(sweep={"problem.rounds": [5, 6, 7, 8, 9]}), tmp_path)
    study, score = results["main"], results["main"].score("mine", 9)
    for shown in (results, study, score):
        assert "regret" in repr(shown)
        assert len(repr(shown).splitlines()) < 10
    stored = pd.read_csv(tmp_path / "summary.csv")
    assert set(results.to_frame()) == set(study.to_frame("polars").columns) == set(stored)
    assert results.to_frame().regret.tolist() == pytest.approx(stored.regret)
    assert score.to_frame().regret.tolist() == score.totals.tolist()
