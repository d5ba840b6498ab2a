import numpy as np
import pytest
from scipy import stats

from kinlearn.intervals import Interval, exponent, mean, ratio


def test_the_mean_has_students_interval():
    values = [3.0, 5.0, 4.5, 9.0]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean([*values, np.nan]) == pytest.approx((np.mean(values), *expected))


def test_pairing_removes_what_the_seeds_share():
    baseline = np.array([1.0, 10.0, 100.0, np.nan])
    assert ratio([0.5, 5, 50, 7], baseline) == pytest.approx((0.5, 0.5, 0.5))


def test_ratio_intervals_cover_the_truth():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(2000):
        difficulty = rng.normal(10, 2, 10)
        found = ratio(0.6 * difficulty + rng.normal(0, 1, 10), difficulty + rng.normal(0, 1, 10))
        covered.append(found.low <= 0.6 <= found.high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)


def test_the_exponent_of_a_power_law():
    sizes = np.array([2, 8, 50])
    assert exponent(sizes, np.outer(sizes**0.7, [1, 5, 9])) == pytest.approx((0.7, 0.7, 0.7))


def test_too_little_data_gives_no_figure():
    assert f"{mean([2.0])}" == "2.00"
    assert f"{mean([])}" == f"{ratio([1, 2], [0, 0])}" == "n/a"


def test_intervals_print_at_any_scale():
    assert f"{Interval(3490.4, 3401.2, 3579.6)}" == "3,490 (3,401 to 3,580)"
    assert f"{Interval(0.01234, 0.009, 0.0157)}" == "0.0123 (0.0090 to 0.0157)"
    assert f"{Interval(2e-9, 1e-9, 3e-9)}" == "2e-09 (1e-09 to 3e-09)"
