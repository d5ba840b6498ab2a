"""Changing a learner's state all at once, even if the user presses Ctrl-C meanwhile."""

from __future__ import annotations

# The `signal` module wraps these in enums, which would add a fifth to the cost of a request.
import _signal  # type: ignore[import-not-found]
import signal
import time
from collections.abc import Callable
from threading import RLock
from types import FrameType
from typing import Any

# The signals whose handlers commonly raise: Ctrl-C, a request to stop, and a timeout.
_SIGNALS = [int(each) for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGALRM")]
# A signal that comes again after this many seconds is let through, so that nothing can hang.
_PATIENCE = 2.0


class Uninterrupted:
    """Holds `lock` for one `with` block, and runs the handlers of signals only once it ends."""

    __slots__ = ("_caught", "_handlers", "_holding", "_lock")

    def __init__(self, lock: RLock) -> None:
        self._lock = lock
        self._handlers: dict[int, Callable[[int, FrameType | None], Any]] = {}
        self._caught: dict[int, float] = {}
        self._holding = False

    def __enter__(self) -> None:
        try:
            for number in _SIGNALS:
                if callable(handler := _signal.getsignal(number)):
                    self._handlers[number] = handler
                    _signal.signal(number, self._catch)
        except ValueError:  # not the main thread, so no handler can interrupt this one
            self._handlers.clear()
        self._holding = True
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()
        self._stop_holding()
        for number in self._caught:
            self._handlers[number](number, None)

    def _stop_holding(self) -> None:
        self._holding = False
        for number, handler in self._handlers.items():
            _signal.signal(number, handler)

    def _catch(self, number: int, frame: FrameType | None) -> None:
        now = time.monotonic()
        if not self._holding or now - self._caught.setdefault(number, now) > _PATIENCE:
            self._caught.pop(number, None)
            self._stop_holding()
            self._handlers[number](number, frame)
