"""Model files of format 2 must open in every later release, with what they knew and their masks."""

import json
from pathlib import Path

import numpy as np
import pytest

from kinlearn import load, offline

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "expected-v2.json").read_text())
TASKS, STATES = ["007", 7, "new"], np.arange(4)


def features(states):
    return np.cos(np.multiply.outer(1 + states, [[1, 2, 3], [5, 7, 11], [13, 17, 19]])) / 2


def available(states):
    """State 0 has one action, and state 1 two."""
    return np.arange(3) <= states[:, None]


def first_plan(agent):
    plan = agent.plan(TASKS, [0, 1, 2])
    return np.array([[plan.act(step, task, STATES) for step in range(2)] for task in TASKS])


@pytest.mark.parametrize("name", EXPECTED)
def test_an_agent_plans_as_it_did_and_goes_on_learning(name):
    functions = {"features": features, "available": available} if "functions" in name else {}
    agent = load(FIXTURES / f"{name}-v2.npz", **functions)
    actions = first_plan(agent)
    assert [type(agent).__name__, "".join(map(str, actions.ravel()))] == EXPECTED[name]
    assert agent.metadata == {"written by": "0.2"}
    if name != "stock-planner":
        assert (actions <= STATES).all()
    if name not in ("stock-planner", "fixed-policy"):
        chosen = np.resize([[0, 0], [1, 1], [2, 2]], (600, 2))
        agent.learn(["new"] * 600, np.full((600, 3), 3), chosen, 1.0 * (chosen == 1))
        assert agent.policy("new").act(1, "new", 3) == 1
        assert agent.tasks == TASKS


def test_a_model_from_a_table_whose_steps_were_learned_apart():
    model = load(FIXTURES / "episodes-by-step-v2.kl")
    answer = offline.recommend_steps(model, "oslo", "empty")
    assert (answer.steps, answer.actions) == ([1, 2], ["large", "small"])
