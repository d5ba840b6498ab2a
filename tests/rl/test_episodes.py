"""The arguments of `plan`, `act` and `learn`."""

import numpy as np
import pandas as pd
import pytest

import kinlearn as kl
from kinlearn import envs
from kinlearn.inputs import InputError
from kinlearn.rl.episodes import Space
from kinlearn.rl.policy import TablePolicy

TABLE = np.arange(3 * 4 * 5).reshape(3, 4, 5)


def checked(tasks, *arrays, lengths=None, terminated=None, n_states=5):
    return Space(3, n_states, 2).episodes(tasks, arrays, lengths, terminated)


@pytest.mark.parametrize("form", [list, tuple, np.array, np.int32, pd.Series])
def test_every_form_of_a_question_gets_the_same_answer(form):
    policy = TablePolicy([7, "shop", 2], TABLE)
    assert policy.act(1, form([2, 7, 2]), form([0, 4, 3])).tolist() == [45, 9, 48]
    assert policy.act(np.int64(1), form([2]), form([3])).tolist() == [48]
    assert policy.act(1, "shop", form([0, 1])).tolist() == [25, 26]
    assert policy.act(1, form([2, 7]), 0).tolist() == [45, 5]
    assert policy.act(1, 2, 3) == policy.act(1, "2", np.int8(3)) == 48


def test_a_task_planned_twice_has_one_policy():
    policy = TablePolicy([7, "7", 7], TABLE)
    assert policy.act(0, ["7", 7], [1, 1]).tolist() == [1, 1]
    assert policy.act(0, np.array([7, 7]), np.array([1, 1])).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ((4, 7, 0), "step"),
        ((-1, 7, 0), "step"),
        ((0, 8, 0), "task 8"),
        ((0, np.array([7, 8]), np.array([0, 0])), "task 8"),
        ((0, np.array([7, 7]), np.array([0, 5])), "row 1"),
        ((0, 7, -1), "states"),
        ((0, [7], [5]), "states"),
        ((0, [7, 2], [0, 1, 2]), "2 tasks"),
    ],
)
def test_a_bad_question_is_refused(question, cause):
    with pytest.raises(InputError, match=cause):
        TablePolicy([7, "shop", 2], TABLE).act(*question)


def test_start_states():
    assert Space(3, 5).starts(["a", "b"], 3)[1].tolist() == [3, 3]
    assert Space(3).starts("a", [0.5, 1.5])[1].tolist() == [[0.5, 1.5]]
    for starts in ([0], [0, 5], [[0], [1]]):
        with pytest.raises(InputError, match="start_states"):
            Space(3, 5).starts(["a", "b"], starts)


def test_padding_is_ignored():
    episodes = checked(
        ["a", "b"],
        [[1, 2, -1, -1], [1, 2, 3, -1]],
        [[1, -1, -1], [0, 1, 99]],
        [[0.5, np.nan, np.nan], [1, 2, np.inf]],
        lengths=[1, 2],
        terminated=[False, True],
    )
    assert episodes.rewards.tolist() == [[0.5, 0, 0], [1, 2, 0]]
    assert episodes.lengths.tolist() == [1, 2]
    assert episodes.terminated.tolist() == [False, True]


def test_a_short_episode_must_say_that_it_ended():
    short = "a", [[0.5], [1.5]], [1], [2.0]
    assert checked(*short, terminated=True, n_states=None).states.shape == (1, 4, 1)
    with pytest.raises(InputError, match="lengths or terminated"):
        checked(*short, n_states=None)
    with pytest.raises(InputError, match="lengths"):
        checked(*short, lengths=2, n_states=None)


def test_results_show_themselves_briefly_and_as_frames():
    family = envs.lock(n_tasks=2)
    agent = kl.MTLRLSVI(family.features, family.horizon, rank=2)
    policy = agent.plan(["a", 7], [0, 0])
    for result in (family, agent, policy, agent.solution, agent.value("a", 0)):
        assert len(repr(result)) < 600
        assert " at 0x" not in repr(result)
    frame = policy.to_frame().set_index(["task", "step", "state"])
    assert frame.loc[7, 3, 5]["action"] == policy.act(3, 7, 5)
    frame = agent.solution.to_frame().set_index(["step", "task", "term"])
    assert frame.loc[1, "a", 2]["chosen"] == agent.solution.coefficients[1, 0, 2]
