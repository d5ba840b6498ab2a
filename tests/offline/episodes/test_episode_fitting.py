import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinlearn as kl
from kinlearn import InputError, offline
from kinlearn.offline.episodes.names import METADATA_KEY, Names
from kinlearn.offline.episodes.reading import read_episodes
from kinlearn.offline.episodes.steps import END, UNKNOWN, WENT_ON

FIXTURES = Path(__file__).parents[1] / "fixtures"


def fit(log, **options):
    lines = []
    return offline.fit_episodes(offline.Log(log, **options), echo=lines.append), " ".join(lines)


def when_worn(model, task="oslo"):
    return offline.recommend_steps(model, task, "worn").actions


def test_the_policy_looks_ahead_and_keeps_to_logged_actions(machines):
    model, _ = fit(machines.sample(frac=1, random_state=0))
    answer = offline.recommend_steps(model, "oslo", "worn")
    assert (answer.steps[0], answer.steps[-1]) == (1, 4)
    assert (answer.actions[0], answer.actions[2:]) == ("mend", ["mend", "run"])
    assert set(offline.recommend_steps(model, states="New").actions) == {"run"}
    with pytest.warns(UserWarning, match="New to the model.*paris"):
        assert when_worn(model, "paris")[2:] == ["mend", "run"]


@pytest.mark.parametrize("dropped", [[], ["terminated"], ["next_state", "terminated"]])
@pytest.mark.parametrize("kind", [{}, {"ending": 0.15}, {"by_step": True}], ids=str)
def test_most_of_the_possible_gain_is_won(world, kind, dropped):
    mdps = world(1, **kind)
    model, account = fit(mdps.log(300).drop(columns=dropped))
    logged = mdps.value("logged")
    assert mdps.value(mdps.policy_of(model)) - logged > 0.9 * (mdps.value() - logged)
    assert ("each step is learned apart" in account) == ("by_step" in kind)


def test_a_reward_that_comes_only_at_the_last_step(machines):
    at_the_end = (machines["step"] == 4) & (machines["state"] == "new")
    model, account = fit(machines.assign(reward=at_the_end * 10.0))
    assert "learned apart" in account
    assert when_worn(model)[2] == "mend"


@pytest.mark.parametrize(
    ("columns", "following"),
    [
        ({}, [UNKNOWN, UNKNOWN, END]),
        ({"next_state": ["b", "a", "b", "gone", "a"]}, [0, END, END]),
        ({"next_state": ["b", None, "b", None, None]}, [UNKNOWN, UNKNOWN, END]),
        ({"terminated": [0, 1, 0, 0, 0]}, [END, WENT_ON, WENT_ON]),
        ({"terminated": [0, 1, 0, 1, 1]}, [UNKNOWN, UNKNOWN, END]),
        ({"terminated": [0, 1, 0, 0, 0], "next_state": list("babab")}, [END, 0, 1]),
    ],
)
def test_what_follows_a_last_step(columns, following):
    table = {"task": ["t"] * 5, "episode": [1, 1, 2, 2, 3], "step": [0, 1, 0, 1, 0]}
    table |= {"state": list("ababa"), "action": ["x"] * 5, "reward": [0] * 5}
    steps = read_episodes(offline.Log(table | columns)).steps
    assert steps.following[steps.ends].tolist() == following


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda log: log.drop(1),
            "line 3: episode 'week 0' of task 'oslo' has step 3 where step 2",
        ),
        (lambda log: log.drop(0), "line 2: .* has step 2 where step 1"),
        (lambda log: pd.concat([log[:1], log]), "line 3: .* has step 1 where step 2"),
        (lambda log: log.assign(terminated=log.index == 1), "line 3: .* yet goes on"),
        (lambda log: log.assign(next_state=np.where(log.index == 0, "new", "")), "line 2: .*next_"),
    ],
)
def test_a_broken_episode_is_named_or_skipped(machines, tmp_path, damage, message):
    damage(machines).to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(InputError, match=message):
        fit(tmp_path / "log.csv")
    _, account = fit(tmp_path / "log.csv", skip_bad_rows=True)
    assert re.search("Skipped 1 broken episode.* 119 episodes", account)


def test_columns_and_options(machines):
    log = machines.rename(columns={"task": "Site"}).assign(weather="rain")
    model, account = fit(log, task="site", where={"site": "oslo"})
    assert model.tasks == ["oslo"]
    assert "Not used: weather" in account
    with pytest.raises(InputError, match="no use for `context=`"):
        fit(log, context="weather")
    with pytest.raises(InputError, match="no column 'state'"):
        fit(machines.drop(columns="state"))
    assert "Warning: Few rows share" in fit(machines.assign(state=machines.index)[:40])[1]


def test_questions_that_have_no_answer(machines):
    model, _ = fit(machines)
    with pytest.raises(InputError, match="state 'rusty'; its states are new, worn"):
        offline.recommend_steps(model, states="rusty")
    with pytest.raises(InputError, match="from 1 to 4, not 0"):
        offline.recommend_steps(model, steps=0)
    with pytest.raises(InputError, match="fitted with"):
        offline.recommend_steps(kl.Bandit())
    model.metadata[METADATA_KEY]["version"] = 2
    with pytest.raises(InputError, match="upgrade"):
        offline.recommend_steps(model)


def test_a_state_takes_the_nearest_step_at_which_it_was_seen():
    names = Names(["a", "a", "b"], ["x"], first_step=0, steps=[0, 5, 2])
    assert [names.locate(step, "a") for step in (1, 4)] == [(0, 0), (5, 1)]


def test_a_stored_model_of_version_1_keeps_its_names():
    model = kl.load(FIXTURES / "episodes-v1.kl")
    assert Names.of(model) == Names(["new", "worn"], ["mend", "run"], first_step=1)
    assert when_worn(model, "bergen")[2:] == ["mend", "run"]


def test_the_commands(machines, kinlearn):
    def run(command, status=0):
        done = kinlearn(*command.split(), status=status)
        return done.out + done.err

    machines.replace("oslo", "=<b>").to_csv("log.csv", index=False)
    run("fit log.csv --episodes --out model")
    for question in "--state worn --step 3", "--context state=worn --context step=3":
        answer = run(f"recommend model --task bergen {question}")
        assert answer.split()[4:] == ["bergen", "3", "worn", "mend"]
    Path("asked.csv").write_text("Task,State,Step\n=<b>,worn,4\n")
    run("recommend model --requests asked.csv --out best.csv")
    assert Path("best.csv").read_text().split() == ["task,step,state,action", "'=<b>,4,worn,run"]
    assert "would earn more" in run("evaluate log.csv --episodes --out found")
    assert "would earn more" in Path("found/report.html").read_text(encoding="utf-8")
    assert pd.read_csv("found/summary.csv")["policy"].tolist() == ["learned", "logged", "gain"]
    assert "--decider does not go" in run("fit log.csv --episodes --decider --out other", status=1)
    assert re.search("Warning: .*--episodes", run("fit log.csv --out other"))
    assert "fitted with --episodes" in run("recommend other --state worn", status=1)


def test_an_episode_whose_last_row_is_skipped_did_not_end_early(machines, tmp_path):
    last = machines.index[machines["step"] == machines["step"].max()][:5]
    machines.assign(reward=machines["reward"].mask(machines.index.isin(last))).to_csv(
        tmp_path / "log.csv", index=False
    )
    _, account = fit(tmp_path / "log.csv", skip_bad_rows=True)
    assert re.search("Skipped 5 broken episodes.* has a bad row.* 115 episodes", account)
    assert "shorter" not in account


def test_a_next_state_with_gaps_is_read_as_pandas_writes_it(world, tmp_path):
    log = world(0).log(10).drop(columns="terminated")
    log["next_state"] = log.groupby(["task", "episode"])["state"].shift(-1)
    log.to_csv(tmp_path / "log.csv", index=False)
    from_file, from_frame = (read_episodes(offline.Log(s)) for s in (tmp_path / "log.csv", log))
    assert from_file.steps.following.tolist() == from_frame.steps.following.tolist()
