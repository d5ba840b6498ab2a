"""Small logs and a way to run the command, for the tests of features, logs and their commands."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kinlearn.cli.main import main

TASKS = ["007", "NA", "=1+1", "<b>x</b>", *(f"s{store}" for store in range(7))]
ACTIONS = ["bundle", "coupon", "none"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def numeric_log():
    """Features of the action taken, in the log."""
    random = np.random.default_rng(0)
    tasks = random.integers(len(TASKS), size=500)
    features = random.normal(size=(500, 4))
    slopes = np.array([1, -1, 0, 0]) + np.outer(random.normal(size=len(TASKS)), [0, 0, 1, 1])
    rewards = 10 * tasks + np.vecdot(features, slopes[tasks]) + random.normal(0, 0.3, size=500)
    columns = {f"f_{name}": values for name, values in zip("zyxw", features.T, strict=True)}
    return pd.DataFrame({"task": np.array(TASKS)[tasks], **columns, "reward": rewards})


@pytest.fixture
def named_log():
    """Names of actions, with context: a coupon is best in rain and a bundle in sun."""
    random = np.random.default_rng(1)
    tasks, actions = random.integers(len(TASKS), size=900), random.integers(3, size=900)
    rain = random.integers(2, size=900)
    return pd.DataFrame(
        {
            "order_id": np.arange(900),
            "day": "2025-03-01",
            "task": np.array(TASKS)[tasks],
            "weather": np.array(["sun", "rain"])[rain],
            "action": np.array(ACTIONS)[actions],
            "propensity": 1 / 3,
            "reward": 0.1 * tasks + 2 * (actions == rain) + random.normal(0, 0.3, size=900),
        }
    )


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def kinlearn(capsys):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        result = Run(stop.value.code, *capsys.readouterr())
        assert result.status == status, result
        return result

    return run


@pytest.fixture
def fixtures():
    return Path(__file__).parent / "offline/fixtures"
