"""What wide features cost: refusing a model that would not fit, and reporting long waits."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from kinlearn.bandits.model import Model
from kinlearn.inputs import InputError, TaskId
from kinlearn.kernels.memory import free_bytes
from kinlearn.sharing.base import Sharing

_ADVICE = (
    "A prior grows as the square of the number of features, and a refit as its cube. If they only "
    "tell named actions apart, kinlearn.Decider takes the names themselves, far more cheaply."
)
_WIDE = 100  # with fewer features, their number is not the trouble

# Peak memory, as measured.
_MATRICES_OF_A_MODEL = 20  # of d x d floats
_FLOATS_A_TASK = 70  # its id and tallies
_SURELY_FITS = 2**26  # bytes, below which the system is not asked

_SURELY_QUICK = 5e8  # multiplications, below which no thread is started to watch the time
_FIRST_REPORT, _LATER_REPORTS = 2.0, 20.0  # seconds

logger = logging.getLogger("kinlearn")


class MemoryGuard:
    """Asks the system for room each time that a model's tasks or rows have grown by a tenth."""

    def __init__(self) -> None:
        self._tasks = self._rows = 0.0

    def check(self, model: Model, ids: list[TaskId], dimension: int, new_rows: float) -> None:
        """Refuse these tasks and rows if the model could not hold them and then refit."""
        held, rows = len(model.index), model.rows + new_rows
        if rows <= self._rows and held + len(ids) <= self._tasks:
            return
        tasks = held if model.index.find_known(ids) is not None else model.index.count_with(ids)
        if (rows <= self._rows and tasks <= self._tasks) or model.dimension not in (0, dimension):
            return
        needed = memory_needed(model.sharing, tasks, rows, dimension)
        needed -= 8 * _floats_held(held, model.rows, dimension + 2)
        if needed > _SURELY_FITS and needed > (free := free_bytes()):
            raise InputError(
                f"{tasks:,} tasks of {dimension:,} features would need about {needed / 2**30:,.1f} "
                f"GiB more memory, and {free / 2**30:,.1f} GiB is free.{_advice(dimension)}"
            )
        self._tasks, self._rows = 1 + 1.1 * tasks, 1 + 1.1 * rows


def memory_needed(sharing: Sharing, tasks: int, rows: float, dimension: int) -> float:
    """The bytes that a model takes at its peak, if its tasks have equal shares of the rows."""
    side = dimension + 2
    floats = _MATRICES_OF_A_MODEL * side**2 + _floats_held(tasks, rows, side)
    if sharing._refit_growth() is not None:
        floats += sharing._floats_to_fit(tasks, rows / max(tasks, 1), side)
    return 8 * floats


def _floats_held(tasks: int, rows: float, side: int) -> float:
    """A young task has its rows. Any other has the factors of its data and of its posterior."""
    young = rows <= tasks * side / 2
    return _FLOATS_A_TASK * tasks + (1.2 * rows * side if young else 1.2 * tasks * side**2)


def progress(doing: str, model: Model, work: float) -> AbstractContextManager[None]:
    """While a job of this many multiplications is slow, say so through the `kinlearn` logger."""
    if work < _SURELY_QUICK:
        return _SILENT
    job = f"{doing} {len(model.index):,} tasks of {model.dimension:,} features"
    return _reporting(job, _advice(model.dimension))


_SILENT = nullcontext()


@contextmanager
def _reporting(job: str, advice: str) -> Iterator[None]:
    ended, start = threading.Event(), time.monotonic()

    def report() -> None:
        wait, note = _FIRST_REPORT, advice
        while not ended.wait(wait):
            elapsed = time.monotonic() - start
            logger.warning("kinlearn: still %s after %.0f s.%s", job, elapsed, note)
            wait, note = _LATER_REPORTS, ""

    watcher = threading.Thread(target=report, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _advice(dimension: int) -> str:
    return f" {_ADVICE}" if dimension >= _WIDE else ""
