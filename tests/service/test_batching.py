import asyncio
import threading

from kinlearn.service import batching
from kinlearn.service.store.database import UnavailableError


def submit_all(write, items):
    async def submit():
        batcher = batching.Batcher(write)
        return await asyncio.gather(*map(batcher.submit, items), return_exceptions=True)

    return asyncio.run(submit())


def test_requests_share_a_write_and_those_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(batching, "MAX_WAITING", 3)
    batches = []
    *results, refused = submit_all(lambda items: batches.append(items) or items, "abcd")
    assert batches == [results] == [["a", "b", "c"]]
    assert isinstance(refused, UnavailableError)


def test_a_store_that_hangs_fails_all_who_wait(monkeypatch):
    monkeypatch.setattr(batching, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(batching, "BATCH_ROWS", 2)
    released = threading.Event()
    results = submit_all(lambda items: released.wait(10) and items, "abcde")
    released.set()
    assert list(map(type, results)) == [UnavailableError] * 5
