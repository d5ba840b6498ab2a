"""Group commit: requests that arrive together share one transaction and one wait for the disk."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kinlearn.service.store.database import PATIENCE_SECONDS, UnavailableError
from kinlearn.service.store.decisions import BATCH_ROWS

MAX_WAITING = 5000


class Batcher:
    """Calls `write` on a thread with the items that gathered during its last call.

    `write` returns a result or an exception for each item. Nothing waits on a timer, so a lone
    request is written at once, and batches grow with the load.
    """

    def __init__(self, write: Callable[[list[Any]], Sequence[Any]]) -> None:
        self._write = write
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="kinlearn-writer")
        self._waiting: list[tuple[Any, asyncio.Future[Any]]] = []
        self._writing: asyncio.Task[None] | None = None

    async def submit(self, item: Any) -> Any:
        if len(self._waiting) >= MAX_WAITING:
            raise UnavailableError(f"{MAX_WAITING:,} requests are waiting for the store")
        loop = asyncio.get_running_loop()
        result = loop.create_future()
        self._waiting.append((item, result))
        if self._writing is None or self._writing.done():
            self._writing = loop.create_task(self._drain())
        return await result

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch, self._waiting = self._waiting[:BATCH_ROWS], self._waiting[BATCH_ROWS:]
            items = [item for item, _ in batch]
            try:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    outcomes = await loop.run_in_executor(self._thread, self._write, items)
            except TimeoutError:  # those behind would wait as long again
                batch, self._waiting = batch + self._waiting, []
                outcomes = [UnavailableError("the store does not answer") for _ in batch]
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, result), outcome in zip(batch, outcomes, strict=True):
                if result.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    result.set_exception(outcome)
                else:
                    result.set_result(outcome)
