"""An append-only record of a bandit's decisions and rewards, one JSON object a line."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints, TaskId
from kinlearn.storage.atomic import FilePath, check_writable

FORMAT = "kinlearn decision log"
VERSION = 1
NAMED_VERSION = 2  # of a log whose decisions are among names


class DecisionLog:
    """Set `bandit.log = DecisionLog(path)`, and `kinlearn evaluate` and `fit` can read the file.

    The file is opened for each call, so it needs no closing and can be rotated by renaming.
    Give each running bandit a file of its own, and the same one again after a restart.

    Args:
        path: the JSON Lines file, to which events are appended.
    """

    def __init__(self, path: FilePath) -> None:
        self.path: Path = check_writable(path)
        self._lock = threading.Lock()
        self._version: int | None = None  # in the last start event written

    def __repr__(self) -> str:
        return f"DecisionLog({str(self.path)!r})"

    def decided(
        self,
        ids: Ints,
        tasks: Sequence[TaskId],
        features: Floats,
        available: Bools | None,
        actions: Ints,
        propensities: Floats,
    ) -> None:
        """Record n decisions. The learner calls this itself.

        Args:
            ids, tasks: those of each decision.
            features: the candidates, (n, K, d) or (K, d).
            available: which of them could be picked, or None for all.
            actions, propensities: the index played, and the chance that it had.
        """
        offers = np.broadcast_to(features, (len(ids), *features.shape[-2:]))
        masks = None if available is None else np.broadcast_to(available, offers.shape[:2])
        now = round(time.time(), 3)
        events = (
            {
                "event": "decision",
                "id": int(ids[row]),
                "time": now,
                "task": tasks[row],
                "action": int(actions[row]),
                "propensity": float(propensities[row]),
                "features": offers[row].tolist(),
                "available": None if masks is None else masks[row].tolist(),
            }
            for row in range(len(ids))
        )
        self._append(events, VERSION)

    def _decided_by_name(self, events: Iterable[dict[str, Any]]) -> None:
        """Record decisions among names, each given by its other keys."""
        now = round(time.time(), 3)
        self._append(({"event": "decision", "time": now, **each} for each in events), NAMED_VERSION)

    def rewarded(self, ids: Ints, rewards: Floats) -> None:
        """Record the `rewards` of the earlier decisions `ids`. The learner calls this itself."""
        now = round(time.time(), 3)
        self._append(
            {"event": "reward", "id": decision, "time": now, "reward": reward}
            for decision, reward in zip(ids.tolist(), rewards.tolist(), strict=True)
        )

    def _append(self, events: Iterable[dict[str, Any]], version: int | None = None) -> None:
        lines = b"".join(map(_line, events))
        with self._lock, self.path.open("a+b") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            last = file.read(1)
            version = version or self._version or VERSION
            if version != self._version or last != b"\n":
                # A start event also tells readers that a broken line before it was a crash.
                start = _line({"event": "start", "format": FORMAT, "version": version})
                lines = (b"" if last in b"\n" else b"\n") + start + lines
            file.write(lines)
            self._version = version


def _line(event: dict[str, Any]) -> bytes:
    return json.dumps(event, separators=(",", ":")).encode() + b"\n"
