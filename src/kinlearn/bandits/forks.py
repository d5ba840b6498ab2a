"""Forking a process while other threads use its learners.

The child has only the thread that forked. A lock that another thread held would stay held for
ever, and what it guarded would stay half changed. So a fork waits for every learner's lock.
"""

from __future__ import annotations

import os
import threading
from contextlib import ExitStack
from functools import cache
from typing import Protocol
from weakref import WeakValueDictionary

from numba.core.compiler_lock import global_compiler_lock


class Forkable(Protocol):
    _lock: threading.RLock
    _forks: int  # how many times it has been forked

    def _after_fork(self) -> None:
        """Become a copy of its own, in the child."""


_learners: WeakValueDictionary[int, Forkable] = WeakValueDictionary()
_forking = threading.local()


def watch(learner: Forkable) -> None:
    """Keep `learner` safe across forks for as long as it lives."""
    _register()
    _learners[id(learner)] = learner


# Not at import: the hook registered last runs first, and ours must come before those of logging
# and of thread pools, whose locks a thread may need before it can release a learner's.
@cache
def _register() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_pause, after_in_parent=_resume, after_in_child=_resume_in_child)


def _living() -> list[Forkable]:
    return [learner for link in _learners.valuerefs() if (learner := link()) is not None]


def _pause() -> None:
    _forking.locks = ExitStack()
    for learner in sorted(_living(), key=lambda learner: id(learner._lock)):  # as `merge` does
        _forking.locks.enter_context(learner._lock)
        learner._forks += 1
    _forking.locks.enter_context(global_compiler_lock)  # a refit compiles outside its learner's


def _resume() -> None:
    _forking.locks.close()


def _resume_in_child() -> None:
    _resume()
    for learner in _living():
        learner._after_fork()
