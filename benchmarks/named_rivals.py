"""The learners that a practitioner would write by hand, for tasks and actions named 0, 1, 2 ..."""

from typing import Any

import numpy as np

import kinlearn as kl


class _ByHand:
    def describe_tasks(self, table: dict[str, np.ndarray]) -> None:
        pass

    def describe_actions(self, table: dict[str, np.ndarray]) -> None:
        pass

    def choose(self, tasks: np.ndarray, actions: np.ndarray, context: Any = None) -> kl.Decision:
        actions = np.broadcast_to(actions, (len(tasks), actions.shape[-1]))
        scores = self.scores(tasks, actions) + 1e-9 * self.rng.random(actions.shape)
        self.open = tasks, actions[np.arange(len(tasks)), scores.argmax(axis=1)]
        return kl.Decision(self.open[1], None, None, exact=False)

    def observe(self, ids: None, rewards: np.ndarray) -> None:
        self.learn({"task": self.open[0], "action": self.open[1], "reward": rewards})


class Grouped(_ByHand):
    """One learner for all tasks, for each segment or for each task.

    On clicks it is a Beta Thompson sampler whose prior is `strength` rows at the usual rate.
    Otherwise it is UCB of width 1.5, told that the noise is 1.
    """

    def __init__(self, grouping: str, usual: float, strength: float, seed: int) -> None:
        self.grouping, self.usual, self.strength = grouping, usual, strength
        self.rng = np.random.default_rng(seed)

    def describe_tasks(self, table: dict[str, np.ndarray]) -> None:
        self.groups = np.unique(table.get(self.grouping, 0 * table["task"]), return_inverse=True)[1]
        self.counts, self.sums = np.zeros((2, self.groups.max() + 1, 100))

    def scores(self, tasks: np.ndarray, actions: np.ndarray) -> np.ndarray:
        cells = self.groups[tasks, None], actions
        counts = self.counts[cells] + self.strength
        sums = self.sums[cells] + self.strength * self.usual
        if self.usual:
            return self.rng.beta(sums, counts - sums)
        return sums / counts + 1.5 / np.sqrt(counts)

    def learn(self, log: dict[str, np.ndarray]) -> None:
        np.add.at(self.counts, (self.groups[log["task"]], log["action"]), 1)
        np.add.at(self.sums, (self.groups[log["task"]], log["action"]), log["reward"])


class CrossedBandit(_ByHand):
    """`Bandit` on the features that `kinlearn fit` builds: the action, alone and by context."""

    def __init__(self, kinds: int, seed: int) -> None:
        self.levels, self.bandit = [f"w{kind}" for kind in range(kinds)], kl.Bandit(seed=seed)

    def choose(self, tasks: np.ndarray, actions: np.ndarray, context: Any = None) -> kl.Decision:
        levels = np.column_stack([np.ones(len(tasks)), context["weather"][:, None] == self.levels])
        crossed = np.einsum("nl,ab->nalb", levels, np.eye(len(actions)))
        return self.bandit.choose(tasks, crossed.reshape(len(tasks), len(actions), -1))

    def observe(self, ids: Any, rewards: np.ndarray) -> None:
        self.bandit.observe(ids, rewards)
