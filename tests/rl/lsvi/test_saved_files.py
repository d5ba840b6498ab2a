"""Files of format 1 must open in every later release, plan as they did, and go on learning."""

import json
from pathlib import Path

import numpy as np
import pytest

from kinlearn import load

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "plans-v1.json").read_text())
TASKS, STATES = ["007", 7, "new"], np.arange(4)


def features(states):
    return np.cos(np.multiply.outer(1 + states, [[1, 2, 3], [5, 7, 11]])) / 2


def plans(agent):
    policy = agent.plan(TASKS, [0, 1, 2])
    actions = [policy.act(step, task, STATES) for task in TASKS for step in range(2)]
    return [type(agent).__name__, "".join(map(str, np.ravel(actions)))]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_of_format_1_continues(name):
    agent = load(FIXTURES / f"{name}-v1.npz", features if "function" in name else None)
    assert plans(agent) == EXPECTED[name]
    actions = np.resize([[0, 0], [1, 1]], (400, 2))
    agent.learn(["new"] * 400, np.zeros((400, 3)), actions, 3 * actions)
    assert agent.plan("new", 0).act(1, "new", 0) == 1
    assert agent.tasks == TASKS
