"""The compiled kernels against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from kinlearn.kernels import scoring, span, triangular
from kinlearn.kernels.tridiagonal import tridiagonalise

seeds = st.integers(0, 2**32 - 1)
# Sizes on both sides of the vector widths, 8 and 24.
dimensions = st.integers(1, 50)


def played(features, rewards):
    return np.column_stack([np.ones(len(rewards)), features, rewards])


def factors_of(rows, features, rewards, tasks, decay=1.0):
    factors = np.zeros((tasks, triangular.packed_size(features.shape[1] + 2)))
    triangular.add_rows(factors, rows, played(features, rewards), decay)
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
    for task, row in zip(rows, played(features, rewards), strict=True):
        expected[task] = decay**2 * expected[task] + np.outer(row, row)
    assert_allclose(products(factors_of(rows, features, rewards, 3, decay)), expected, atol=1e-10)


@given(seeds, dimensions)
def test_a_batch_equals_its_rows_one_by_one_bit_for_bit(seed, dimension):
    rows, features, rewards = draw_rows(np.random.default_rng(seed), 20, dimension)
    singly = np.zeros((3, triangular.packed_size(dimension + 2)))
    for i in range(20):
        triangular.add_rows(singly, rows[i : i + 1], played(features, rewards)[i : i + 1])
    assert np.array_equal(singly, factors_of(rows, features, rewards, 3))


def test_threads_change_no_bit(monkeypatch):
    data, found = draw_rows(np.random.default_rng(0), 5000, 40, tasks=7), []
    for threads in 1, 3:
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        found.append(factors_of(*data, 7))
    assert np.array_equal(*found)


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


@pytest.mark.parametrize("dimension", [1, 5, 40])
def test_tridiagonal_forms_give_gaussian_likelihoods(dimension):
    rng, sizes = np.random.default_rng(dimension), [1, 2, 7, 24, 33]
    starts, multiples = np.cumsum([0, *sizes]), np.array([1e-3, 0.4, 1e3])
    rows = rng.normal(size=(starts[-1], dimension + 2))
    overlap = block_diag(*(x @ x.T for x in np.split(rows[:, 1:-1], starts[1:-1])))
    covariances = np.eye(len(rows)) + multiples[:, None, None] * overlap
    expected = rows.T @ np.linalg.solve(covariances, rows)

    form = tridiagonalise(rows, starts)
    whitened = form.whiten(2.0, 2 * multiples[1], rows)
    assert_allclose(2 * whitened.T @ whitened, expected[1], atol=1e-9)
    terms = [expected[:, 0, 0], np.linalg.slogdet(covariances).logabsdet]
    assert_allclose(form.gaussian_terms(rows[:, 0].copy(), multiples), terms)


@given(seeds, dimensions, st.booleans())
def test_the_span_gives_the_posterior_of_the_normal_equations(seed, dimension, shared):
    rng, tasks = np.random.default_rng(seed), np.array([2, 0, 2, 1])
    starts = np.cumsum([0, *rng.integers(1, 20, size=3)])
    x, y = rng.normal(size=(starts[-1], dimension)), rng.normal(size=(starts[-1], 1))
    offered, found = rng.normal(size=(1 if shared else 4, 3, dimension)), np.empty((2, 4, 3))
    vectors, targets = x.copy(), y.copy()
    deviations = span.filter_rows(vectors, targets, starts)
    span.score(vectors, targets, deviations, starts, tasks, offered, *found)
    for i, task in enumerate(tasks):
        own, asked = slice(*starts[task : task + 2]), offered[i % len(offered)]
        inverse = np.linalg.inv(np.eye(dimension) + x[own].T @ x[own])
        assert_allclose(found[0, i], asked @ inverse @ x[own].T @ y[own, 0], atol=1e-10)
        assert_allclose(found[1, i], np.vecdot(asked @ inverse, asked))
        assert_allclose(-2 * np.log(deviations[own]).sum(), np.linalg.slogdet(inverse).logabsdet)
