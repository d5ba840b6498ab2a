import runpy
from pathlib import Path

import pytest


def test_carts_learn_to_balance_from_continuous_states():
    pytest.importorskip("gymnasium")
    example = runpy.run_path(Path(__file__).parents[3] / "examples" / "cart_poles.py")
    steps = example["balance"](example["LEARNERS"]["LSVI"], seed=0, reversed_share=0, carts=10)
    assert steps > 35  # random pushes last about 22
