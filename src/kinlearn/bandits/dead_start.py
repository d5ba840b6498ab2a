"""Noticing that a bandit's first rewards were zero only because nothing was being recorded.

Left in, such rows would make every action look poor but the one that was played when the rewards
began, and the learner would stay on that one.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.linear import settings

# Ids count up, but from a random place after each load or fork. Further apart, they tell no order.
_ONE_RUN = 2**32


@dataclass
class DeadStart:
    """Watches the rewards of a learner's own first decisions.

    Attributes:
        watching: Whether the start may yet prove dead.
        batches, zeros: The batches at the start in which every reward was 0, and their rows.
        newest: The id of the newest of those rows' decisions.
        later, paid: The rows since, and those of them that were not 0.
        first: The first reward that was not.
        varied: Whether any since has differed from it.
    """

    watching: bool = True
    batches: int = 0
    zeros: int = 0
    newest: int = 0
    later: int = 0
    paid: int = 0
    first: float = 0.0
    varied: bool = False

    def ended_by(self, ids: Ints, rewards: Floats) -> bool:
        """Whether, with these rewards, the zeros at the start can hardly have been chance."""
        if not self.paid and not rewards.any():
            self.batches, self.zeros = self.batches + 1, self.zeros + len(rewards)
            if not 0 <= self.newest - (latest := int(ids.max())) < _ONE_RUN:
                self.newest = latest
            return False
        # If a decision older than most of those paid, the zeros were merely reported first.
        ages = self.newest - ids[rewards != 0]
        if ((self.zeros / 2 < ages) & (ages < _ONE_RUN)).any():
            self.watching = False
            return False
        self.first = self.first or float(rewards[rewards != 0][0])
        # Rewards that step from one constant to another are a change, and may be reported in order.
        self.varied |= bool((rewards != self.first).any())
        self.later, self.paid = (
            self.later + len(rewards),
            self.paid + int(np.count_nonzero(rewards)),
        )
        # In a random order, the chance that every paid row would have come after the zeros.
        chance = _log_choices(self.later, self.paid) - _log_choices(
            self.later + self.zeros, self.paid
        )
        long = self.batches >= settings.DEAD_BATCHES
        dead = long and self.varied and chance < math.log(settings.DEAD_CHANCE)
        self.watching = long and not dead and self.later < 2 * self.zeros
        return dead

    def snapshot(self) -> dict[str, Any]:
        keys = "batches", "zeros", "newest", "later", "paid", "first", "varied"
        return {key: getattr(self, key) for key in keys}


def _log_choices(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(total - chosen + 1)
