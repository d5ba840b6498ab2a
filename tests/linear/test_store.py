"""A task's rows are the same whether they wait in the log or have been folded into a factor."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kinlearn as kl
from kinlearn.kernels.triangular import unpack
from kinlearn.linear.store import ONCE, Store

TASKS, SIDE = np.arange(6), 9
seeds = st.integers(0, 2**32 - 1)


class Twin:
    """A store, beside the sums of products and the extremes that it should have."""

    def __init__(self, seed, keep=1.0):
        self.rng, self.keep, self.store = np.random.default_rng(seed), keep, Store(SIDE)
        self.store.resize(len(TASKS) + 1)
        self.products, self.seen = np.zeros((len(TASKS), SIDE, SIDE)), [[] for _ in TASKS]

    def add(self, batches):
        for size in self.rng.integers(1, 6, size=batches):
            tasks = self.rng.choice(TASKS, size, p=[0.4, 0.3, 0.15, 0.1, 0.05, 0])
            rows = np.column_stack([np.ones(size), self.rng.normal(size=(size, SIDE - 1))])
            weights = self.rng.random(size) + 0.5 if size % 2 else ONCE
            self.store.add(tasks, rows, self.keep, weights)
            for i, (task, row) in enumerate(zip(tasks, rows, strict=True)):
                self.products[task] *= self.keep
                self.products[task] += np.outer(row, row) * weights[i % len(weights)]
                self.seen[task].append(row)
        return self


def check(store, products):
    tasks = np.arange(len(products))
    values, starts = store.read(tasks)
    assert_allclose([rows.T @ rows for rows in np.split(values, starts[1:-1])], products, atol=1e-9)
    assert not np.delete(values[:, 0], starts[:-1]).any()
    factors = unpack(store.factors(tasks))
    assert_allclose(factors.mT @ factors, products, atol=1e-9)


@given(seeds, st.integers(1, 40), st.sampled_from([1.0, 0.8]))
def test_it_keeps_the_sums_of_products(seed, batches, keep):
    twin = Twin(seed, keep).add(batches)
    check(twin.store, twin.products)


@given(seeds, st.integers(1, 12), st.sampled_from([1.0, 0.8]))
def test_a_frozen_copy_stays_as_it_was(seed, batches, keep):
    twin = Twin(seed, keep).add(batches)
    frozen, before = twin.store.frozen(), twin.products.copy()
    twin.add(40)
    check(frozen, before)
    check(twin.store, twin.products)


@given(seeds, st.integers(1, 20), st.integers(1, 20))
def test_merged_stores_add_their_products(seed, ours, theirs):
    first, second = Twin(seed).add(ours), Twin(seed + 1).add(theirs)
    first.store.merge(TASKS[::-1].copy(), second.store)
    check(first.store, first.products + second.products[::-1])
    again = Store.from_snapshot(first.store.snapshot(TASKS), SIDE, len(TASKS))
    rows = np.array([row for seen in first.seen + second.seen for row in seen])
    for store in first.store, again:
        assert np.array_equal(store.extremes, [rows.min(axis=0), -rows.max(axis=0)])


@given(seeds, st.integers(10, 30))
def test_a_snapshot_of_some_tasks_knows_only_them(seed, batches):
    twin, kept = Twin(seed).add(batches), np.array([3, 0, 5, 2])
    store = Store.from_snapshot(twin.store.snapshot(kept), SIDE, len(kept))
    check(store, twin.products[kept])
    rows = np.reshape([row for task in kept for row in twin.seen[task]], (-1, SIDE))
    assert np.array_equal(store.extremes[0], rows.min(axis=0, initial=np.inf))


@pytest.mark.parametrize("key", ["sizes", "rows", "weights", "folded", "factors", "extremes"])
def test_arrays_that_disagree_are_refused(key):
    snapshot = Twin(0).add(6).store.snapshot(TASKS)
    snapshot[key] = snapshot[key][1:]
    with pytest.raises(ValueError, match="shape"):
        Store.from_snapshot(snapshot, SIDE, len(TASKS))


def test_many_tasks_of_few_rows_take_little_more_than_their_rows(monkeypatch):
    monkeypatch.setattr("kinlearn.linear.beliefs.gaussian._AMPLE_FLOATS", 10**5)
    rng, tasks = np.random.default_rng(0), np.arange(4000)
    offers = rng.normal(size=(10, 32))
    for traced in False, True:  # compiling takes memory too
        if traced:
            tracemalloc.start()
        bandit = kl.Bandit(seed=0)
        for _ in range(5 if traced else 2):
            bandit.observe(bandit.choose(tasks, offers).id, rng.normal(size=len(tasks)))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held / len(tasks) < 3000  # the rows take 1,360 bytes, and one factor would take 4,760
