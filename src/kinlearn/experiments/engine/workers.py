"""Where runs are played: in this process, in local ones, or on a Dask cluster."""

import signal
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from joblib.externals.loky import ProcessPoolExecutor

from kinlearn.cluster import connect, killed_its_worker, version_differences
from kinlearn.experiments.engine.single_run import Run
from kinlearn.inputs import InputError

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OPENBLAS", "MKL", "OMP", "NUMBA")}
_IDLE_SECONDS = 30  # after which the workers of a killed parent end themselves


@dataclass(frozen=True)
class Failure:
    """Why a run gave no record: in a line, and in full."""

    message: str
    trace: str
    crashed: bool = False

    @classmethod
    def of(cls, error: BaseException, *, crashed: bool = False) -> "Failure":
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        message = "its process died" if crashed else kind + str(error).partition("\n")[0]
        return cls(message, "".join(traceback.format_exception(error)), crashed)


Finished: TypeAlias = Generator[tuple[Run, dict[str, Any] | Failure], None, None]


def attempt(run: Run) -> dict[str, Any] | Failure:
    try:
        return run.execute()
    except (Exception, SystemExit) as error:
        return Failure.of(error)


def here(runs: Iterable[Run]) -> Finished:
    for run in runs:
        yield run, attempt(run)


def in_processes(runs: Iterable[Run], workers: int) -> Finished:
    """A dying process takes the whole pool with it, so the runs it held are tried again alone."""
    waiting = deque(runs)
    while waiting:
        pool = ProcessPoolExecutor(
            min(workers, len(waiting)),
            timeout=_IDLE_SECONDS,
            initializer=partial(signal.signal, signal.SIGINT, signal.SIG_IGN),  # we stop them
            env=_ONE_THREAD,
        )
        suspects = []
        try:
            for run, result in _drain(pool, waiting, lambda: 2 * workers if workers > 1 else 1):
                if isinstance(result, Failure) and result.crashed and workers > 1:
                    suspects.append(run)
                else:
                    yield run, result
        finally:
            pool.shutdown(kill_workers=True)
        yield from in_processes(suspects, 1)


def on_cluster(runs: Iterable[Run], address: str) -> Finished:
    """Runs go out and records come back over the network.

    Dask replays the runs of a lost worker, but blames every run that was queued there, and gives
    up on those that it has blamed a few times. So they too are tried again alone.
    """
    with connect(address) as client:
        executor, suspects = client.get_executor(pure=False), deque[Run]()
        differences = version_differences(client)  # asked first, since a lost link cannot answer

        def window() -> int:
            return 16 + 2 * sum(client.nthreads().values())

        try:
            for run, result in _drain(executor, deque(runs), window):
                if isinstance(result, Failure) and result.crashed:
                    suspects.append(run)
                else:
                    yield run, _with_note(result, differences)
            yield from _drain(executor, suspects, lambda: 1)
        except CancelledError:
            cause = differences or "it may have been stopped or restarted"
            raise InputError(f"the Dask cluster at {address} dropped the runs; {cause}") from None


def _with_note(result: dict[str, Any] | Failure, note: str) -> dict[str, Any] | Failure:
    if note and isinstance(result, Failure):
        return replace(result, message=f"{result.message}; {note}")
    return result


def _drain(executor: Executor, waiting: deque[Run], window: Callable[[], int]) -> Finished:
    """Keep `window()` runs in flight until none waits, or the executor breaks."""
    flying: dict[Future[dict[str, Any] | Failure], Run] = {}
    broken = False
    while flying or (waiting and not broken):
        room = 0 if broken else min(window() - len(flying), len(waiting))
        try:
            for _ in range(room):
                flying[executor.submit(partial(attempt, waiting[0]))] = waiting[0]
                waiting.popleft()
        except BrokenExecutor:
            broken = True
        for future in wait(flying, return_when=FIRST_COMPLETED).done:
            try:
                result = future.result()
            except CancelledError:
                raise
            except Exception as error:
                broken |= isinstance(error, BrokenExecutor)
                crashed = isinstance(error, BrokenExecutor) or killed_its_worker(error)
                result = Failure.of(error, crashed=crashed)
            yield flying.pop(future), result
