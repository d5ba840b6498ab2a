"""What every learner that decides now and is rewarded later has, whatever its model."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.bandits import arguments, forks
from kinlearn.bandits.interrupts import Uninterrupted
from kinlearn.bandits.pending import Pending
from kinlearn.bandits.results import Recorder
from kinlearn.inputs import Bools, Floats, InputError, Ints, number, random_stream, whole
from kinlearn.storage.atomic import FilePath
from kinlearn.storage.saveable import Saveable, Tree


class OnlineLearner(Saveable):
    """Pending decisions, a random stream and a log, behind one lock.

    A subclass holds the model. It opens decisions in `_pending`, reads its state only while it
    holds `_lock`, and changes it only inside `with self._changing()`.
    """

    def __init__(
        self,
        *,
        seed: int | np.random.SeedSequence | None = None,
        floor: float = 0.0,
        max_pending: int = 2_000_000,
        auto_refit: bool = True,
    ) -> None:
        self.floor = floor
        self.auto_refit = auto_refit
        self.metadata: dict[str, Any] = {}
        self._log: Recorder | None = None
        self._rng = random_stream(seed, "decisions")
        self._pending = Pending(0, whole("max_pending", max_pending))
        self._lock, self._saving = threading.RLock(), threading.Lock()
        self._refits_begun = self._refit_in_use = self._forks = 0
        self._refit_interrupted = False
        forks.watch(self)

    @abstractmethod
    def _learn_decided(self, ids: Ints, rows: Ints, payload: Floats, rewards: Floats) -> None:
        """Learn from pending decisions, under the lock. If this raises, they stay pending."""

    @property
    @abstractmethod
    def refit_due(self) -> bool:
        """Whether the data since the last refit would repay another."""

    @abstractmethod
    def _begin_refit(self, afresh: bool) -> Callable[[], Any] | None:
        """Under the lock, copy what a refit needs; return the slow part, which runs outside it."""

    @abstractmethod
    def _adopt(self, fitted: Any) -> None:
        """Under the lock, take up what the slow part of a refit returned."""

    @abstractmethod
    def __setstate__(self, snapshot: Tree) -> None:
        """Become the learner of `snapshot`: call `__init__`, load the model, call `_restore`."""

    @property
    def log(self) -> Recorder | None:
        """A `DecisionLog` that records every decision and reward, or None. It is not saved."""
        return self._log

    @log.setter
    def log(self, log: Recorder | None) -> None:
        if not isinstance(log, Recorder | None):
            raise InputError(f"log must be a DecisionLog(path) or None, not {log!r}")
        self._log = log

    @property
    def floor(self) -> float:
        """The share of play that is uniform."""
        return self._floor

    @floor.setter
    def floor(self, share: float) -> None:
        self._floor = number("floor", share, high=1)

    def _changing(self) -> Uninterrupted:
        """The lock, with Ctrl-C put off until it is released."""
        return Uninterrupted(self._lock)

    def _after_fork(self) -> None:
        self._lock, self._saving = threading.RLock(), threading.Lock()
        self._pending.renew_ids()
        # Each child draws numbers of its own, and the same ones in every run.
        self._reseed(np.random.SeedSequence([int(self._rng.integers(2**63)), self._forks]))

    def _with_floor(self, chances: Floats, available: Bools) -> Floats:
        """Mix uniform play into `chances`, in place. An empty `available` stands for all."""
        if self._floor:
            offered = available if len(available) else np.ones_like(chances)
            chances += self._floor * (offered / offered.sum(axis=1, keepdims=True) - chances)
        return chances

    def _check_batch(self, size: int) -> None:
        if size > self._pending.limit:
            raise InputError(f"tasks holds more requests than max_pending={self._pending.limit}")

    def _decision_ids(self, ids: ArrayLike) -> Ints:
        """The ids under which `_pending` holds the decisions that the caller names."""
        return arguments.decision_ids(ids)

    def _refusal(self, ids: ArrayLike, decisions: Ints, row: int) -> InputError:
        """Why the decision in this row is not pending. `ids` are as the caller gave them."""
        return self._pending.refusal(decisions, row)

    def observe(self, ids: ArrayLike, rewards: ArrayLike, *, skip_unknown: bool = False) -> None:
        """Learn the rewards of earlier decisions: late, in parts and in any order.

        Args:
            ids: the `id` of each decision, as `choose` gave it.
            rewards: one number for each.
            skip_unknown: pass over ids that are not pending, so that a retry is safe. Otherwise
                one such id refuses the whole call.
        """
        decisions = self._decision_ids(ids)
        values = arguments.reward_vector(rewards, len(decisions))
        self._observe(ids, decisions, values, skip_unknown)

    def _observe(self, ids: ArrayLike, decisions: Ints, values: Floats, skip_unknown: bool) -> None:
        with self._lock:
            pending = self._pending
            places, missing = pending.find(decisions, once=True)
            if missing:
                known = places >= 0
                if not skip_unknown:
                    raise self._refusal(ids, decisions, int(known.argmin()))
                decisions, values, places = decisions[known], values[known], places[known]
            if len(places) == 0:
                return
            if self._log is not None:
                self._log.rewarded(decisions, values)
            self._settle(decisions, places, values)
        self._refit_if_due()

    def _settle(self, ids: Ints, places: Ints, rewards: Floats) -> None:
        """Learn from the decisions at these places and close them: both, or neither."""
        with self._changing():
            pending = self._pending
            payload = pending.payload.take(places, axis=0)  # four times as fast as an index
            self._learn_decided(ids, pending.rows[places], payload, rewards)
            pending.close(places)

    def is_pending(self, ids: ArrayLike) -> Bools:
        """Whether `observe` would take each of these `ids`."""
        with self._lock:
            return self._pending.find(self._decision_ids(ids))[0] >= 0

    def _refit_if_due(self) -> None:
        if self.auto_refit and (self._refit_interrupted or self.refit_due):
            self.refit()

    def refit(self, *, afresh: bool = False) -> None:
        """Refit what is shared. Other threads can choose and observe meanwhile.

        A refit starts from the last. `afresh` makes it depend on the data and the seed alone.
        """
        try:
            with self._changing():
                fit = self._begin_refit(afresh)
                self._refits_begun = begun = self._refits_begun + 1
                self._refit_interrupted = False
            if fit is not None:
                fitted = fit()
                with self._changing():
                    if begun > self._refit_in_use:  # a later refit may have ended first
                        self._adopt(fitted)
                        self._refit_in_use = begun
        except KeyboardInterrupt:
            self._refit_interrupted = True
            raise

    def _abandon_refits(self) -> None:
        """Under the lock: never adopt the refits now under way, whose data is out of date."""
        self._refit_in_use = self._refits_begun

    def save(self, path: FilePath) -> None:
        """Write everything that the learner knows to the file `path`, replacing it atomically.

        Saves take turns, so the file ends with the newest state. Decisions go on meanwhile.
        """
        with self._saving:
            super().save(path)

    def _snapshot(self) -> Tree:
        """A subclass adds its own keys to this, and holds the lock throughout."""
        return {
            "options": {
                "floor": self.floor,
                "max_pending": self._pending.limit,
                "auto_refit": self.auto_refit,
            },
            "metadata": deepcopy(self.metadata),
            "random_state": self._rng.bit_generator.state,
            "pending": self._pending.snapshot(),
        }

    def _restore(self, snapshot: Tree, tasks: int) -> None:
        """Take up the keys of `OnlineLearner._snapshot`, but for the options of `__init__`."""
        self.metadata = deepcopy(snapshot["metadata"])
        self._rng.bit_generator.state = snapshot["random_state"]
        self._pending = Pending.from_snapshot(snapshot["pending"], self._pending.limit, tasks)

    @classmethod
    def _from_snapshot(cls, snapshot: Tree, functions: Any = None) -> Self:
        learner = cls.__new__(cls)
        learner.__setstate__(snapshot)
        return learner

    # Copies and process pools go through the snapshot too, since a lock cannot be pickled.
    def __getstate__(self) -> Tree:
        return self._snapshot()
