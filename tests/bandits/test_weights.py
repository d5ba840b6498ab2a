import numpy as np
import pytest

import kinlearn as kl


@pytest.mark.parametrize("sharing", [kl.Independent(level=True), kl.Pooled(), kl.LearnedPrior()])
def test_a_weight_is_that_many_rows(sharing):
    random = np.random.default_rng(0)
    tasks, features = random.integers(12, size=400), np.eye(3)[random.integers(3, size=400)]
    rewards, weights = random.normal(features @ [0, 1, 2]), random.integers(5, size=400)
    weighted, repeated = (kl.Bandit(sharing, seed=0, auto_refit=False) for _ in range(2))
    for part in (slice(100), slice(100, None)):
        rows = tasks[part], features[part], rewards[part]
        weighted.learn(*rows, weights[part])
        repeated.learn(*(each.repeat(weights[part], axis=0) for each in rows))
    for bandit in (weighted, repeated):
        bandit.refit()
    ours, theirs = weighted.coefficients(range(12)), repeated.coefficients(range(12))
    np.testing.assert_array_equal(ours.count, theirs.count)
    # Rounding can send the sampler of a learned prior down another path.
    tolerance = 0.1 if isinstance(sharing, kl.LearnedPrior) else 1e-9
    for read in (kl.Bandit.predict, kl.Bandit.uncertainty):
        found, expected = (read(bandit, range(12), np.eye(3)) for bandit in (weighted, repeated))
        np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.mark.parametrize(
    ("weights", "forgetting"), [([1], 1), ([1, -1], 1), ([1, np.nan], 1), ([1, 2], 0.9)]
)
def test_bad_weights_change_nothing(weights, forgetting):
    bandit = kl.Bandit(forgetting=forgetting)
    with pytest.raises(kl.InputError, match="weights"):
        bandit.learn(["a", "b"], np.eye(2), [0, 1], weights)
    assert not bandit.tasks
