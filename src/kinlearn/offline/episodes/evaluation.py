"""What a policy that is learned from some episodes earns on the others."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinlearn.features.recipe import counted
from kinlearn.inputs import Bools, Floats, InputError, Ints, number, random_stream
from kinlearn.intervals import Interval, around
from kinlearn.offline.episodes.estimator import held_out_value
from kinlearn.offline.episodes.fitting import taught
from kinlearn.offline.episodes.reading import read_episodes
from kinlearn.offline.logs.log import Log, as_log
from kinlearn.offline.logs.rows import WARNING, warnings_among
from kinlearn.tables import TableLike
from kinlearn.tabular import Tabular

# Past these shares of the policy's steps, the bias of stand-in rows can outgrow the interval.
MAX_BORROWED, MAX_GUESSED = 0.25, 0.02
FEW_EPISODES = 30


@dataclass(frozen=True, repr=False)
class EpisodeEvaluation(Tabular):
    """Returns of an episode, each with `value`, `low` and `high` for its 95% interval.

    Attributes:
        policy: That of the policy that was learned without the held-out episodes.
        logged: That of the held-out episodes themselves.
        gain: The first less the second.
        warnings: Reasons not to trust the intervals.
        notes: What was read and held out.
    """

    policy: Interval
    logged: Interval
    gain: Interval
    warnings: list[str]
    notes: list[str]

    def _columns(self) -> Mapping[str, Any]:
        value, low, high = map(list, zip(self.policy, self.logged, self.gain, strict=True))
        return {"policy": ["learned", "logged", "gain"], "value": value, "low": low, "high": high}

    def _title(self) -> str:
        if self.gain.low > 0 or self.gain.high < 0:
            side = "more" if self.gain.low > 0 else "less"
            verdict = f"The learned policy would earn {side} than the logged one"
        else:
            verdict = "The held-out episodes cannot tell the learned policy from the logged one"
        caveat = " The warnings may overturn that." * bool(self.warnings)
        return f"{verdict}: a gain of {self.gain} an episode.{caveat}"

    def __str__(self) -> str:
        return self._title()


def evaluate_episodes(
    log: Log | TableLike, *, holdout: float = 0.3, seed: int = 0
) -> EpisodeEvaluation:
    """Learn a policy as `fit_episodes` does from some episodes, and value it on the others.

    Args:
        log: As for `fit_episodes`.
        holdout: The share of each task's episodes to judge on.
        seed: Of the split.
    """
    if number("holdout", holdout, high=1, above=True) == 1:
        raise InputError("holdout must be below 1")
    episodes, rng = read_episodes(as_log(log)), random_stream(seed, "held-out episodes")
    steps = episodes.steps
    is_held = _held_out(steps.tasks[steps.starts], holdout, rng)
    # An episode that was cut off shows where actions lead, but not what an episode earns.
    is_whole = steps.are_whole(episodes.horizon)[is_held]
    count = int(is_whole.sum())
    if count < 2 or is_held.all():
        raise InputError("the log has too few episodes to learn from some and judge on others")
    held = steps.take(is_held).completed(rng)
    policy = taught(episodes, steps.take(~is_held), seed).policy(episodes.tasks).actions
    weights = is_whole / count
    learned = held_out_value(policy, held, weights)
    logged = float(weights @ held.returns)
    logged_influence = weights * (held.returns - logged)

    def interval(value: float, influence: Floats) -> Interval:
        return around(value, math.sqrt(influence @ influence * count / (count - 1)), count - 1)

    doubts = {
        f"Only {count} whole episodes are held out, so the intervals are rough.": count
        < FEW_EPISODES,
        f"In {learned.borrowed:.0%} of its steps the policy does what that task's held-out "
        "episodes never did, and other tasks stand in. If tasks differ, the value may be off by "
        "more than its interval.": learned.borrowed > MAX_BORROWED,
        f"In {learned.guessed:.0%} of its steps the policy does what no held-out episode did, and "
        "other actions stand in. The log is too small to value it.": learned.guessed > MAX_GUESSED,
    }
    split = f"Learned from {counted((~is_held).sum(), 'episode')}, and held out {is_held.sum():,}."
    return EpisodeEvaluation(
        interval(learned.value, learned.influence),
        interval(logged, logged_influence),
        interval(learned.value - logged, learned.influence - logged_influence),
        warnings_among(episodes.notes)
        + [WARNING + doubt for doubt, holds in doubts.items() if holds],
        [*(note for note in episodes.notes if not note.startswith(WARNING)), split, _ASSUMPTION],
    )


_ASSUMPTION = "The value assumes that the state holds all that swayed each action and its outcome."


def _held_out(tasks: Ints, share: float, rng: np.random.Generator) -> Bools:
    """Every so-manyth episode, in a random order within each task."""
    order = np.lexsort((rng.random(len(tasks)), tasks))
    is_held = np.empty(len(tasks), dtype=bool)
    is_held[order] = np.diff(np.floor(rng.random() + share * np.arange(len(tasks) + 1))) > 0
    return is_held
