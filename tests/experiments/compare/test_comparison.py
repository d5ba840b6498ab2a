from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kinlearn.experiments import run
from kinlearn.experiments.compare.comparison import (
    ALONE,
    DECIDER,
    DEFAULT,
    MEANS,
    POOLED,
    UNIFORM,
    comparison,
)
from kinlearn.experiments.compare.reward_tables import RewardTable, read_reward_table
from kinlearn.inputs import InputError

REWARDS = "task,action,reward\n007,a,1\n007,b,2\n7,b,4\n7,c,5\nNA,c,6\nNA,a,\n"
ACTIONS = "action,f_size,weight,colour\nc,3,30,red\nb,2,20,blue\nunused,9,90,pink\na,1,10,red\n"


def read(rewards=REWARDS, actions=ACTIONS, **options):
    Path("rewards.csv").write_text(rewards)
    Path("actions.csv").write_text(actions or "")
    return read_reward_table("rewards.csv", actions and "actions.csv", **options)


def related_tasks(tasks=40, actions=24):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((actions, 6))
    rewards = np.outer(rng.choice([-1, 1], tasks), features @ rng.standard_normal(6))
    return rewards + 0.5 * rng.standard_normal(rewards.shape), features


def test_a_table_is_joined_to_its_actions():
    table = read()
    nan = np.nan
    np.testing.assert_equal(table.rewards, [[1, 2, nan], [nan, 4, 5], [nan, nan, 6]])
    assert table.features.tolist() == [[1], [2], [3]]
    assert read(tasks=1).rewards.tolist() == [[1, 2]]
    assert read(actions=None).features.tolist() == np.eye(3).tolist()
    mixed = read(features=["weight", "colour"])
    assert mixed.feature_names == ["weight", "colour=blue", "colour=pink", "colour=red"]
    assert mixed.features.tolist() == [[10, 0, 0, 1], [20, 1, 0, 0], [30, 0, 0, 1]]


def test_attributes_follow_the_rows_and_columns_of_the_table():
    Path("tasks.csv").write_text("task,size,region\nNA,,south\nunused,5,east\n007,2,\n")
    table = read(task_attributes="tasks.csv")
    np.testing.assert_equal(table.task_attributes["size"], [2, np.nan, np.nan])
    assert table.task_attributes["region"].tolist() == [None, None, "south"]
    assert table.warnings[-1].endswith("no attributes for 1 of the tasks: 7.")
    assert table.action_attributes["colour"].tolist() == ["red", "blue", "red"]
    assert list(read(features=["weight"]).action_attributes) == ["weight"]
    assert read(actions=None).action_attributes == {}


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ("task,size\noslo,1\n", "lists none of the tasks that have rewards, such as '007'"),
        ("task,size\n7,1\n7,2\n", "line 3: this task is listed again"),
        ("task\n7\n", "holds only names"),
        ("store,size\n7,1\n", "tasks.csv has no column 'task'; its columns are store, size"),
        ("store,size\n7,1\n", "`task=`"),
    ],
)
def test_a_faulty_table_of_tasks_is_refused_by_its_cause(tasks, cause):
    Path("tasks.csv").write_text(tasks)
    with pytest.raises(InputError, match=cause):
        read(task_attributes="tasks.csv")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"rewards": REWARDS + "7,b,9\n"}, "line 8: it repeats an earlier task and action"),
        ({"rewards": REWARDS + "7,d,9\n"}, "line 8: action 'd' is not in the table"),
        ({"rewards": REWARDS + "8,a,much\n"}, "line 8"),
        ({"rewards": REWARDS.replace("task", "store")}, "`task=`"),
        ({"rewards": "task,action,reward\n1,a,1\n2,a,2\n"}, "at least two actions"),
        ({"actions": ACTIONS + "a,5,5,red\n"}, "line 6: action 'a' is listed again"),
    ],
)
def test_a_faulty_table_is_refused_by_its_cause(files, cause):
    with pytest.raises(InputError, match=cause):
        read(**files)


def test_compare_from_files_to_page(kinlearn):
    rewards, features = related_tasks()
    rewards[::3, ::5] = np.nan
    rows = pd.DataFrame(rewards).stack().rename_axis(["store", "action"]).rename("sales")
    rows.to_csv("sales.csv", sep=";")
    pd.DataFrame(features).add_prefix("<i>").rename_axis("action").to_csv("actions.csv")
    flags = "--actions actions.csv --task store --reward sales --seeds 2 --workers 1 --out out"
    printed = kinlearn("compare", "sales.csv", *flags.split()).out

    assert "40 tasks by 24 actions, with 70 rewards missing" in printed
    regret = pd.read_csv("out/summary.csv").set_index("learner").regret
    assert regret[DEFAULT] < regret[ALONE] < regret[POOLED]
    assert regret[DECIDER] < 0.7 * regret[MEANS]
    page = Path("out/report.html").read_text()
    assert "Decider fills in" in page
    assert "Bandit describes the tasks" in page
    assert "<i>" not in page


def test_the_tuned_baselines_do_not_depend_on_units():
    rewards, features = related_tasks(tasks=8)

    def shares(table, out):
        (study,) = comparison(table, title="", seeds=1, brief=True).studies
        kept = {label: study.learners[label] for label in (MEANS, ALONE, POOLED, UNIFORM)}
        results = run(study.model_copy(update={"learners": kept}), out)
        return [row["ratio"] for row in results.summary()]

    rescaled = RewardTable(2.0**-20 * rewards, features * 8.0 ** np.arange(6), list("abcdef"))
    assert shares(rescaled, "a") == pytest.approx(
        shares(RewardTable(rewards, features, list("abcdef")), "b")
    )


def test_compare_copes_with_one_task_and_two_actions(kinlearn):
    Path("tiny.csv").write_text("task,action,reward\nonly,a,0\nonly,b,1\n")
    kinlearn("compare", "tiny.csv", "--seeds", 1, "--workers", 1)
    assert set(pd.read_csv("results/compare/summary.csv").regret) <= {0, 1}


def test_task_attributes_serve_tasks_that_play_too_little_to_be_known(monkeypatch, kinlearn):
    monkeypatch.setattr("kinlearn.experiments.compare.reward_tables.MAX_TABLE_FEATURES", 5)
    rng = np.random.default_rng(0)
    kinds = rng.integers(4, size=300)
    rewards = rng.normal(size=(4, 12))[kinds] + rng.normal(0, 0.5, (300, 12))
    pd.DataFrame(rewards).stack().rename_axis(["store", "action"]).rename("reward").to_csv("r.csv")
    tasks = pd.DataFrame({"store": range(300), "task": [f"<b>{kind}" for kind in kinds]})
    tasks.sample(frac=1, random_state=0).to_csv("tasks.csv", index=False)

    def compare(*flags):
        common = "--task store --tasks 250 --rounds 3 --seeds 1 --workers 1 --out out"
        printed = kinlearn("compare", "r.csv", *common.split(), *flags).out
        return pd.read_csv("out/summary.csv").set_index("learner").regret, printed

    without, _ = compare()
    told, printed = compare("--task-attributes", "tasks.csv")
    assert list(told.index) == [DECIDER, MEANS, UNIFORM]
    assert told[MEANS] == without[MEANS]
    assert told[DECIDER] < 0.8 * without[DECIDER]
    assert "only the learners that take names will play" in printed
    assert "250 tasks by 12 actions, with 0 rewards missing; task attributes: task" in printed
    assert "&lt;b&gt;" in Path("out/report.html").read_text()
