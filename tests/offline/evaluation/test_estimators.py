import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinlearn.inputs import InputError
from kinlearn.offline import Estimate, doubly_robust, ips, snips

WEIGHTS, REWARDS = [2, 2, 0, 1], [1, 0, 1, 1]


def test_a_case_worked_by_hand():
    assert ips(WEIGHTS, REWARDS).value == 0.75
    assert snips(WEIGHTS, REWARDS).value == 0.6
    assert snips(WEIGHTS, REWARDS).effective_size == pytest.approx(25 / 9)
    assert "poor overlap" in snips(WEIGHTS, REWARDS).warning
    # The terms are 0.2 + (1, -1, 0, 0.5).
    assert doubly_robust(WEIGHTS, REWARDS, [0.5] * 4, [0.2] * 4).value == pytest.approx(0.325)


def test_snips_of_a_constant_reward_has_no_spread():
    estimate = snips(WEIGHTS, [1] * 4)
    assert (estimate.low, estimate.value, estimate.high) == (1, 1, 1)


@given(st.lists(st.tuples(st.floats(0.01, 100), st.floats(-10, 10)), min_size=2), st.floats(-9, 9))
def test_identities(rows, shift):
    weights, rewards = np.array(rows).T
    plain = snips(weights, rewards)
    assert plain.low <= plain.value + 1e-9 <= plain.high + 2e-9
    assert snips(3 * weights, rewards + shift).value == pytest.approx(plain.value + shift, abs=1e-9)
    assert doubly_robust(weights, rewards, 0 * rewards, 0 * rewards) == ips(weights, rewards)


def coverage(rate, rows, repeats, seed=0):
    """How often each interval holds the true value of a policy that favours rare actions."""
    random = np.random.default_rng(seed)
    logging, target = np.array([0.6, 0.25, 0.1, 0.05]), np.array([0.1, 0.1, 0.3, 0.5])
    means, wrong_model = rate * np.array([0.5, 1, 0.8, 1.6]), rate * np.array([1, 0.7, 1, 1.2])
    hits = []
    for _ in range(repeats):
        actions = random.choice(4, size=rows, p=logging)
        weights, rewards = (target / logging)[actions], random.random(rows) < means[actions]
        expected = np.full(rows, target @ wrong_model)
        estimates = (
            ips(weights, rewards),
            snips(weights, rewards),
            doubly_robust(weights, rewards, wrong_model[actions], expected),
        )
        hits.append([each.low <= target @ means <= each.high for each in estimates])
    return np.mean(hits, axis=0)


@pytest.mark.parametrize(("rate", "rows"), [(0.4, 1000), (0.02, 5000)])
def test_intervals_cover(rate, rows):
    assert coverage(rate, rows, repeats=1000) == pytest.approx(0.96, abs=0.03)


def test_no_clicks_is_not_certainty():
    # The exact binomial bound for 0 of 200 is 0.0183.
    estimate = snips([2] * 200 + [0] * 200, [0] * 399 + [1])
    assert (estimate.low, estimate.value) == (0, 0)
    assert estimate.high == pytest.approx(0.0183, abs=0.0003)


def test_actions_never_logged_are_noticed():
    assert "average 0.50" in ips([0.5] * 1000, [1] * 1000).warning
    assert not ips([0.5, 1.5] * 500, [1] * 1000).warning
    assert np.isnan(snips([0, 0], [1, 1]).value)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, np.inf, 1], "row 1"), ([1, 1, -1], "row 2"), ([1, 1], "one length")],
)
def test_bad_weights(weights, message):
    with pytest.raises(InputError, match=message):
        ips(weights, [1, 0, 1])


def test_printing_keeps_the_digits_that_matter():
    assert str(Estimate(0.0074376, -0.0006, 1.0, 2)) == "0.007438 (-0.0006 to 1)"
    assert str(Estimate(12345.678, 12345.6, 12345.76, 9)) == "12345.68 (12345.6 to 12345.76)"
    assert f"{Estimate(123456, 1e5, 1.5e5, 9):+}" == "+123456 (+100000 to +150000)"
