"""Pending decisions against a plain dict."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kinlearn.bandits.pending import Pending


@pytest.mark.parametrize("limit", [40, 1000])
def test_it_behaves_as_a_dict_in_order_of_age(limit):
    rng, pending, expected, issued = np.random.default_rng(limit), Pending(1, limit), {}, [7]
    for step in range(400):
        rows = rng.integers(5, size=rng.integers(30))
        own = np.setdiff1d(-1 - rng.choice(300, len(rows), replace=False), list(expected))
        rows, own = (rows[: len(own)], own) if step % 3 == 0 else (rows, None)
        payload = rng.normal(size=(len(rows), 1))
        ids = pending.add(rows, payload, own).tolist()
        issued += ids
        expected |= dict(zip(ids, zip(rows, payload[:, 0], strict=True), strict=True))
        expected = dict(list(expected.items())[-limit:])
        asked = rng.choice(issued[-200:], size=rng.integers(60))
        places, missing = pending.find(asked, once=True)
        found = [expected.pop(decision, None) for decision in asked.tolist()]
        assert [
            (pending.rows[p], pending.payload[p, 0]) if p >= 0 else None for p in places
        ] == found
        assert missing == found.count(None)
        pending.close(places[places >= 0])
        if step % 50 == 0:
            pending = Pending.from_snapshot(pending.snapshot(), limit, tasks=5)
        assert (pending.ids[pending.open_places()].tolist(), pending.open) == (
            list(expected),
            len(expected),
        )


def test_a_wider_payload_is_missing_in_older_decisions():
    pending, row = Pending(1, 10), np.zeros(1, dtype=np.int64)
    pending.add(row, np.ones((1, 1)))
    pending.widen(2)
    pending.add(row, np.full((1, 2), 2.0))
    assert_array_equal(pending.payload[pending.open_places()], [[1, np.nan], [2, 2]])
