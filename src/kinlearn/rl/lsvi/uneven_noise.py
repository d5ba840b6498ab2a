"""A correction for targets whose noise differs from state to state.

A sharing rule fits one noise level to all of a task's rows. In an MDP the commonest rows are often
the quietest: an absorbing state has no noise at all. The rule then takes the noise of the rare
rows, which decide most coefficients, for signal. So it is shown targets with as much added
variance as makes their average that of the rows that matter, weighted by leverage.
"""

from typing import Any

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear.moments import Moments
from kinlearn.rl.lsvi.dominant_features import solve_gently, within_tasks
from kinlearn.rl.lsvi.experience import Batch, Experience, Selection, input_of, refill

_EPISODES_KEPT = 2000


class EpisodeSample:
    """A uniform sample of bounded size from all episodes, by reservoir sampling."""

    def __init__(self, horizon: int) -> None:
        self._seen = 0
        self._kept = Batch(
            np.zeros(0, np.int64),
            np.zeros((0, horizon + 1), np.int64),
            np.zeros((0, horizon), np.int64),
            np.zeros((0, horizon)),
            np.zeros((0, 2), np.int64),
        )

    def add(self, batch: Batch, rng: np.random.Generator) -> None:
        count, room = len(batch.rows), max(_EPISODES_KEPT - self._seen, 0)
        if room:
            parts = zip(self._kept, batch, strict=True)
            self._kept = Batch._make(np.concatenate([old, new[:room]]) for old, new in parts)
        slots = rng.integers(self._seen + 1 + np.arange(room, count))
        if (lucky := np.flatnonzero(slots < _EPISODES_KEPT)).size:
            for old, new in zip(self._kept, batch, strict=True):
                old[slots[lucky]] = new[room + lucky]
        self._seen += count

    def hidden_variance(
        self, data: Experience, tasks: Selection, step: int, values: Floats, moments: Moments
    ) -> float:
        """How far the mean squared residual rises if each row counts by its leverage.

        The residuals are from one fit to all `tasks`, in which each has a level of its own.
        `values` and `moments` are as in `Experience.moments`.
        """
        kept = self._kept
        used = np.isin(kept.rows, tasks.rows) & (kept.spans[:, 0] > step)
        if not used.any():
            return 0.0
        everywhere = np.zeros(data.n_sites)
        everywhere[tasks.sites] = values
        onward = everywhere[kept.sites[used, step + 1]] * (kept.spans[used, 1] > step)
        x = input_of(data.sums.inputs, kept.sites[used, step], step, kept.actions[used, step])

        within = within_tasks(moments).pooled()
        slopes = solve_gently(within.gram[0], within.cross[0, :, 0])
        levels = moments.cross[:, 0, 0] - moments.gram[:, 0, 1:] @ slopes
        levels = (levels / np.maximum(moments.counts, 1))[
            np.searchsorted(tasks.rows, kept.rows[used])
        ]
        squares = (kept.rewards[used, step] + onward - x[:, 1:] @ slopes - levels) ** 2
        leverages = np.vecdot(solve_gently(moments.pooled().gram[0], x), x)
        return max(float(np.average(squares, weights=leverages) - squares.mean()), 0.0)

    def snapshot(self) -> dict[str, Any]:
        return {"seen": self._seen, **self._kept._asdict()}

    def restore(self, snapshot: dict[str, Any], data: Experience) -> None:
        self._seen = int(snapshot["seen"])
        count = min(self._seen, _EPISODES_KEPT)
        self._kept = Batch._make(np.zeros((count, *a.shape[1:]), a.dtype) for a in self._kept)
        for name, array in self._kept._asdict().items():
            refill(array, snapshot[name])
        n_actions, kept = data.sums.inputs.shape[2], self._kept
        for array, limit in (kept.sites, data.n_sites), (kept.actions, n_actions):
            if ((array < 0) | (array >= limit)).any():
                raise ValueError("a sampled episode is out of range")
