from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kinlearn.cli.main import main
from kinlearn.experiments import run
from kinlearn.experiments.compare.comparison import ALONE, DEFAULT, POOLED, UNIFORM, comparison
from kinlearn.experiments.compare.reward_tables import RewardTable, read_reward_table
from kinlearn.inputs import InputError

REWARDS = "task,action,reward\n007,a,1\n007,b,2\n7,b,4\n7,c,5\nNA,c,6\nNA,a,\n"
ACTIONS = "action,f_size,weight,colour\nc,3,30,red\nb,2,20,blue\nunused,9,90,pink\na,1,10,red\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def kinlearn(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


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


def test_compare_from_files_to_page(capsys):
    rewards, features = related_tasks()
    rewards[::3, ::5] = np.nan
    rows = pd.DataFrame(rewards).stack().rename_axis(["store", "action"]).rename("sales")
    rows.to_csv("sales.csv", sep=";")
    pd.DataFrame(features).add_prefix("<i>").rename_axis("action").to_csv("actions.csv")
    flags = "--actions actions.csv --task store --reward sales --seeds 2 --workers 1 --out out"
    assert kinlearn("compare", "sales.csv", *flags.split()) == 0

    assert "40 tasks by 24 actions, with 70 rewards missing" in capsys.readouterr().out
    regret = pd.read_csv("out/summary.csv").set_index("learner").regret
    assert regret[DEFAULT] < regret[ALONE] < regret[POOLED]
    page = Path("out/report.html").read_text()
    assert "What was shared" in page
    assert "<i>" not in page


def test_the_tuned_baselines_do_not_depend_on_units():
    rewards, features = related_tasks(tasks=8)

    def shares(table, out):
        (study,) = comparison(table, title="", seeds=1, brief=True).studies
        kept = {label: study.learners[label] for label in (ALONE, POOLED, UNIFORM)}
        results = run(study.model_copy(update={"learners": kept}), out)
        return [row["ratio"] for row in results.summary()]

    rescaled = RewardTable(2.0**-20 * rewards, features * 8.0 ** np.arange(6), list("abcdef"))
    assert shares(rescaled, "a") == pytest.approx(
        shares(RewardTable(rewards, features, list("abcdef")), "b")
    )


def test_compare_copes_with_one_task_and_two_actions():
    Path("tiny.csv").write_text("task,action,reward\nonly,a,0\nonly,b,1\n")
    assert kinlearn("compare", "tiny.csv", "--seeds", 1, "--workers", 1) == 0
    assert set(pd.read_csv("results/compare/summary.csv").regret) <= {0, 1}
