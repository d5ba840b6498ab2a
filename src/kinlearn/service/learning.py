"""The learning loop: every process follows the journal, and the one with the lease writes it.

The lease only saves work. Closing decisions and publishing a snapshot are safe by their
transactions alone, so two processes that both believe they hold it do no harm.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from kinlearn.service.replica import Replica
from kinlearn.service.store import decisions, journal, tallies
from kinlearn.service.store.database import PATIENCE_SECONDS, Database, UnavailableError

TICK_SECONDS = 0.1
LEASE_SECONDS = 3.0
TIDY_SECONDS = 60.0
# A loop that has not come round for this long is stuck, and the process is unhealthy.
STUCK_SECONDS = 30.0
# After a refit, rest this many times as long as it took, so that requests keep most of the CPU.
REST_FACTOR = 4

logger = logging.getLogger("kinlearn")


class LearningLoop:
    """`tick` keeps the model up to date. `upkeep` does the slow work, on a thread of its own."""

    def __init__(
        self, database: Database, replica: Replica, keep: float | None, clock: Callable[[], float]
    ) -> None:
        self._database, self._replica, self._keep, self._clock = database, replica, keep, clock
        self.name = secrets.token_hex(8)
        self.is_learner = self._has_swept = False
        # Counted each second, and in between kept up with what this process itself does.
        self.pending = 0
        self._counted_at = self._next_tidy = self._next_refit = 0.0
        self._stopping = threading.Event()
        self._ticker = _Repeater(self.tick, self._stopping)
        self._keeper = _Repeater(self.upkeep, self._stopping)

    @property
    def is_healthy(self) -> bool:
        ticker = self._ticker
        return not ticker.problem and time.monotonic() - ticker.last_round < STUCK_SECONDS

    def start(self) -> None:
        self._ticker.start()
        self._keeper.start()

    def stop(self) -> None:
        """Close what is due, and hand the lease over at once. A refit is not waited for."""
        self._stopping.set()
        if self._ticker.is_alive():
            self._ticker.join(PATIENCE_SECONDS)
        if self.is_learner and not self._ticker.is_alive():
            with suppress(UnavailableError):
                self._lead(lease_seconds=0)

    def tick(self) -> bool:
        """Close a batch of what is due and apply the journal. True if more is due."""
        now = self._clock()
        with self._database.reading() as connection:
            state = journal.read_state(connection)
            self.is_learner = self._may_lead(state, now)
            has_work = self.is_learner and decisions.any_due(connection, now)
            if abs(now - self._counted_at) >= 1:
                self.pending, self._counted_at = tallies.pending(connection), now
        closed = 0
        if has_work or (self.is_learner and self._must_renew(state, now)):
            closed = self._lead(LEASE_SECONDS)
            self.pending = max(self.pending - closed, 0)
        if closed or not self._replica.is_current(state):
            self._replica.catch_up()
        return closed == decisions.BATCH_ROWS

    def upkeep(self) -> bool:
        """Save, tidy and refit, as each is due."""
        if not self.is_learner:
            return False
        if not self._has_swept:  # an earlier process may have died halfway
            journal.sweep(self._database)
            self._has_swept = True
        if self._replica.save_due:
            self._replica.save()
        if self._clock() >= self._next_tidy:
            self._tidy()
        started = self._clock()
        if started >= self._next_refit and self._replica.model.refit_due:
            self._replica.refit()
            self._replica.save()
            self._next_refit = self._clock() + REST_FACTOR * (self._clock() - started)
        return False

    def _lead(self, lease_seconds: float) -> int:
        with self._database.writing() as connection:
            state, now = journal.lock(connection), self._clock()
            self.is_learner = self._may_lead(state, now)
            if not self.is_learner:
                return 0
            journal.set_lease(connection, self.name, now + lease_seconds)
            return decisions.close_due(connection, state, now)

    def _may_lead(self, state: journal.State, now: float) -> bool:
        # A lease that ends far in the future was written before a clock was set back.
        return state.learner == self.name or not 0 < state.lease_end - now < 2 * LEASE_SECONDS

    def _must_renew(self, state: journal.State, now: float) -> bool:
        return state.learner != self.name or abs(state.lease_end - now - LEASE_SECONDS) > 1

    def _tidy(self) -> None:
        now = self._clock()
        self._next_tidy = now + TIDY_SECONDS
        with self._database.writing() as connection:
            journal.lock(connection)
            tallies.merge_old(connection, now)
        if self._keep is not None:
            decisions.prune(self._database, now - self._keep, now)


class _Repeater(threading.Thread):
    """Calls `work` until it is stopped, whatever fails. `work` returns whether to hurry back."""

    def __init__(self, work: Callable[[], bool], stopping: threading.Event) -> None:
        super().__init__(name=f"kinlearn-{work.__name__}", daemon=True)
        self._work, self._stopping = work, stopping
        self.problem = ""
        self.last_round = time.monotonic()

    def run(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = 0.0 if self._work() else TICK_SECONDS
            except Exception as error:
                if repr(error) != self.problem:
                    is_bug = not isinstance(error, UnavailableError)
                    logger.error("%s; trying again", error, exc_info=is_bug)
                pause, self.problem = 5 * TICK_SECONDS, repr(error)
            else:
                if self.problem:
                    logger.warning("working again")
                self.problem = ""
            self.last_round = time.monotonic()
