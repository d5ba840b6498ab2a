"""The compiled kernels against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from kinlearn.kernels import scoring, triangular
from kinlearn.kernels.tridiagonal import gaussian_terms, tridiagonalise, whiten

seeds = st.integers(0, 2**32 - 1)
# Sizes on both sides of the vector widths, 8 and 24.
dimensions = st.integers(1, 50)


def factors_of(rows, features, rewards, tasks, decay=1.0):
    factors = np.zeros((tasks, triangular.packed_size(features.shape[1] + 2)))
    triangular.add_rows(factors, rows, features, rewards, decay)
    return factors


def products(factors):
    square = triangular.unpack(factors)
    return square.mT @ square


def draw_rows(rng, size, dimension, tasks=3):
    return rng.integers(tasks, size=size), rng.normal(size=(size, dimension)), rng.normal(size=size)


@given(seeds, dimensions, st.integers(1, 120), st.sampled_from([1.0, 0.9]))
def test_rotations_keep_the_sums_of_products(seed, dimension, size, decay):
    rows, features, rewards = draw_rows(np.random.default_rng(seed), size, dimension)
    expected = np.zeros((3, dimension + 2, dimension + 2))
    for task, row in zip(rows, np.column_stack([np.ones(size), features, rewards]), strict=True):
        expected[task] = decay**2 * expected[task] + np.outer(row, row)
    assert_allclose(products(factors_of(rows, features, rewards, 3, decay)), expected, atol=1e-10)


@given(seeds, dimensions)
def test_a_batch_equals_its_rows_one_by_one_bit_for_bit(seed, dimension):
    rows, features, rewards = draw_rows(np.random.default_rng(seed), 20, dimension)
    singly = np.zeros((3, triangular.packed_size(dimension + 2)))
    for i in range(20):
        triangular.add_rows(singly, rows[i : i + 1], features[i : i + 1], rewards[i : i + 1], 1.0)
    assert np.array_equal(singly, factors_of(rows, features, rewards, 3))


@given(seeds, dimensions, st.integers(1, 120))
def test_merged_factors_add_their_products(seed, dimension, size):
    rng = np.random.default_rng(seed)
    first, second = (factors_of(*draw_rows(rng, size, dimension, 8), 8) for _ in range(2))
    order = rng.permutation(8)
    expected = products(first) + products(second)[order]
    triangular.merge_into(first, np.arange(8), second, order, dimension + 2)
    assert_allclose(products(first), expected, atol=1e-10)


@given(seeds, dimensions, st.integers(1, 60), st.booleans())
def test_scores_are_those_of_the_normal_equations(seed, dimension, count, shared):
    rng = np.random.default_rng(seed)
    _, features, rewards = draw_rows(rng, 300, dimension)
    factors = factors_of(np.arange(300) % 3, features, rewards, 3)
    rows, noise = np.array([2, 0, 2, 1]), rng.random(4)
    offered = rng.normal(size=(1 if shared else 4, count, dimension))
    mean, variance = np.empty((2, 4, count))
    scoring.score(factors, rows, noise, offered, mean, variance)

    sums = products(factors)[rows]
    inverse = np.linalg.inv(sums[:, :-1, :-1])
    padded = np.pad(offered, ((0, 0), (0, 0), (1, 0)), constant_values=1)
    assert_allclose(mean, (padded @ inverse @ sums[:, :-1, -1:])[:, :, 0], atol=1e-10)
    assert_allclose(variance, noise[:, None] * np.vecdot(padded @ inverse, padded), rtol=1e-9)

    centre, root = np.empty((4, dimension + 1)), np.zeros_like(inverse)
    scoring.invert(factors, rows, centre, root)
    assert_allclose(root @ root.mT, inverse, atol=1e-10)
    assert_allclose(centre, (inverse @ sums[:, :-1, -1:])[:, :, 0], atol=1e-10)


@pytest.mark.parametrize("size", [1, 2, 7, 24, 33])
@pytest.mark.parametrize("rank", [1, 40])
def test_tridiagonal_forms_give_gaussian_likelihoods(size, rank):
    rng = np.random.default_rng(size)
    roots, rows = rng.normal(size=(4, size, rank)), rng.normal(size=(4, size, 5))
    matrices, multiples = roots @ roots.mT, rng.random(4)
    covariances = np.eye(size) + multiples[:, None, None] * matrices
    expected = rows.mT @ np.linalg.solve(covariances, rows)
    log_determinants = np.linalg.slogdet(covariances).logabsdet

    form = tridiagonalise(matrices, rows, np.full(4, size))
    whitened, sizes = whiten(form, 2.0, 2 * multiples, rows)
    assert_allclose(2 * whitened.mT @ whitened, expected, atol=1e-9)
    assert_allclose(sizes, log_determinants)
    columns = (part.T.copy() for part in (form.diagonal, form.beside, rows[:, :, 0]))
    assert_allclose(gaussian_terms(*columns, multiples), [expected[:, 0, 0], log_determinants])
