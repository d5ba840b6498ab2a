"""An agent that has learned a table of episodes."""

import numpy as np

from kinlearn.inputs import random_stream
from kinlearn.intervals import Interval, rounded
from kinlearn.offline.episodes.reading import EpisodeLog, read_episodes
from kinlearn.offline.episodes.steps import END, Steps, groups
from kinlearn.offline.fitting import Echo, tell
from kinlearn.offline.logs.log import Log, as_log
from kinlearn.offline.logs.rows import WARNING
from kinlearn.rl import BUCMatrixRL
from kinlearn.tables import TableLike

# Episodes are padded to the horizon, so many steps at a time.
_BATCH_STEPS = 2**20


def fit_episodes(log: Log | TableLike, *, seed: int = 0, echo: Echo | None = None) -> BUCMatrixRL:
    """An agent for finite states that has learned `log`, and remembers the names in it.

    Args:
        log: A `Log` or a table with the columns task, episode, step, state, action and reward,
            and perhaps next_state and terminated.
        seed: Of the draws that stand in for next states that the log does not give.
        echo: Is called with each line of an account of what was read and learned. Try `print`.
            Without it, only the warnings among them are given, as Python's.
    """
    episodes = read_episodes(as_log(log))
    for line in episodes.notes:
        tell(line, echo)
    agent = taught(episodes, episodes.steps, seed)
    episodes.names.store_in(agent.metadata)
    for line in _forecast(agent, episodes):
        tell(line, echo)
    return agent


def taught(log: EpisodeLog, steps: Steps, seed: int) -> BUCMatrixRL:
    """An agent that has learned `steps`, which are of `log`, and keeps to the actions in them."""
    shape, horizon = (len(log.names.states), len(log.names.actions)), log.horizon
    available = np.zeros(shape, dtype=bool)
    available[steps.states, steps.actions] = True
    unseen = ~np.isin(log.steps.states, steps.states)
    available[log.steps.states[unseen], log.steps.actions[unseen]] = True
    agent = BUCMatrixRL(shape, None, horizon, available=available, seed=seed)

    steps = steps.completed(random_stream(seed, "next states"))
    starts, ends = steps.starts, steps.ends
    ended = steps.following[ends] == END
    size = max(_BATCH_STEPS // horizon, 1)
    for batch in (slice(first, first + size) for first in range(0, len(starts), size)):
        # Past its last step an episode repeats that row, which `lengths` makes the agent ignore.
        rows = np.minimum(starts[batch, None] + np.arange(horizon), ends[batch, None])
        agent.learn(
            [log.tasks[task] for task in steps.tasks[starts[batch]]],
            np.column_stack([steps.states[rows[:, 0]], steps.following[rows].clip(min=0)]),
            steps.actions[rows],
            steps.rewards[rows],
            lengths=ends[batch] - starts[batch] + 1,
            terminated=ended[batch] if ended.any() else None,
        )
    return agent


def _forecast(agent: BUCMatrixRL, log: EpisodeLog) -> list[str]:
    steps = log.steps.take(log.steps.are_whole(log.horizon))
    tasks, states = steps.tasks[steps.starts], steps.states[steps.starts]
    _, firsts, counts = np.unique(groups(tasks, states), return_index=True, return_counts=True)
    worth = agent.value([log.tasks[task] for task in tasks[firsts]], states[firsts])
    mean = Interval(*np.average([worth.value, worth.low, worth.high], axis=1, weights=counts))
    return [
        f"By the model, its policy earns {mean} an episode. "
        f"The log earned {rounded(steps.returns.mean())}.",
        *([WARNING + worth.warning] if worth.warning else []),
    ]
