"""Files of format 1 must open, and continue as they did when written, in every later release."""

import json
from pathlib import Path

import pytest

from kinlearn import load

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "continuations-v1.json").read_text())


def continuation(agent):
    """The plans for two old tasks and a new one, before and after one more episode."""
    tasks = ["007", 7, "new"]
    before = agent.plan(tasks, 0).actions
    agent.learn("new", [0, 2, 1, 1], [1, 0, 1], [0.5, 0.0, 1.0])
    plans = before, agent.plan(tasks, 0).actions
    return [type(agent).__name__, *("".join(map(str, plan.ravel())) for plan in plans)]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_of_format_1_continues_as_it_did(name):
    assert continuation(load(FIXTURES / f"{name}-v1.npz")) == EXPECTED[name]
