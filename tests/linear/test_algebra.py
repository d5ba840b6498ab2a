"""The small pieces of algebra that learners share."""

import numpy as np
from numpy.testing import assert_allclose

from kinlearn.linear.low_rank import Subspace
from kinlearn.linear.roots import inverse_root, precision_root


def test_roots_are_triangular_and_square_to_the_inverse():
    rows = np.random.default_rng(0).normal(size=(2, 3, 9, 5))
    matrices = rows.mT @ rows
    for root, triangle in (inverse_root(matrices), np.tril), (precision_root(matrices), np.triu):
        assert np.array_equal(root, triangle(root))
        assert_allclose(root.mT @ root, np.linalg.inv(matrices))
    assert np.isfinite(inverse_root(np.full((3, 3), 1e20) + np.eye(3))).all()


def test_fewer_rows_than_the_rank_give_the_shortest_fit():
    rng = np.random.default_rng(0)
    rows, rewards = rng.normal(size=(50, 1, 6)), rng.normal(size=(50, 1, 1))
    basis = np.linalg.qr(rng.normal(size=(6, 3))).Q
    weights, _ = Subspace(rows.mT @ rows, basis, 1e3).solve((rows.mT @ rewards)[:, :, 0])
    assert_allclose(weights, (np.linalg.pinv(rows @ basis) @ rewards)[:, :, 0], atol=1e-10)
