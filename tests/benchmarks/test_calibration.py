"""A small, seeded run of the calibration benchmark."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

SOURCE = Path(__file__).parents[2] / "benchmarks" / "calibration.py"


@pytest.mark.filterwarnings("ignore:a reward of task")
def test_intervals_hold_and_the_error_is_near_the_better_rivals():
    benchmark = SimpleNamespace(**runpy.run_path(str(SOURCE)))
    shapes = {seed: benchmark.Shape.draw(seed, most_rows=4000) for seed in range(200, 216)}
    coverages, errors, _ = np.array([benchmark.score(shapes[seed], seed, 6) for seed in shapes]).T
    assert np.median(coverages) > 0.9
    assert coverages.min() > benchmark.LEAST_COVERAGE
    assert errors.max() < benchmark.MOST_ERROR
