import runpy
from pathlib import Path

import pytest

import kinlearn as kl


def test_cars_learn_to_climb_from_continuous_states():
    pytest.importorskip("gymnasium")
    example = runpy.run_path(Path(__file__).parents[3] / "examples" / "mountain_cars.py")
    assert example["drive"](kl.LSVI, seed=0, episodes=8)[-2:].mean() < 170  # random play has 200
