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
    "Memory grows as the square of the number of features, and a refit as its cube. If they only "
    "tell named actions apart, kinlearn.Decider takes the names themselves, far more cheaply."
)
_WIDE = 100  # with fewer features, their number is not the trouble

# Peak memory, measured in matrices of d x d floats.
_MATRICES_A_TASK = 1.2  # two triangular factors, and some vectors
_MATRICES_A_REFITTED_TASK = 5
_MATRICES_OF_A_MODEL = 40
_SURELY_FITS = 2**26  # bytes, below which the system is not asked

_SURELY_QUICK = 5e8  # multiplications, below which no thread is started to watch the time
_FIRST_REPORT, _LATER_REPORTS = 2.0, 20.0  # seconds

logger = logging.getLogger("kinlearn")


class MemoryGuard:
    """Asks the system for room each time that a model's tasks have grown by a tenth."""

    def __init__(self) -> None:
        self._room_for = 0

    def check(self, model: Model, ids: list[TaskId], dimension: int) -> None:
        """Refuse these tasks if the model could not hold them and then refit."""
        index = model.index
        if len(index.ids) + len(ids) <= self._room_for or index.find_known(ids) is not None:
            return
        tasks = index.count_with(ids)
        if tasks <= self._room_for or model.dimension not in (0, dimension):
            return
        # Growing copies a task's two factors in turn, so half of what is held serves again.
        needed = memory_needed(model.sharing, tasks, dimension) - 4 * len(index) * dimension**2
        if needed > _SURELY_FITS and needed > (free := free_bytes()):
            raise InputError(
                f"{tasks:,} tasks of {dimension:,} features would need about {needed / 2**30:,.1f} "
                f"GiB more memory, and {free / 2**30:,.1f} GiB is free.{_advice(dimension)}"
            )
        self._room_for = tasks + 1 + tasks // 10


def memory_needed(sharing: Sharing, tasks: int, dimension: int) -> float:
    """The bytes that a model takes at its peak."""
    matrices = _MATRICES_OF_A_MODEL + _MATRICES_A_TASK * tasks
    if sharing._refit_growth() is not None:
        matrices += _MATRICES_A_REFITTED_TASK * sharing._tasks_to_fit(tasks)
    return 8 * (dimension + 2) ** 2 * matrices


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
