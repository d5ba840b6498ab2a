"""Problems whose tasks and actions have names. Each plays a learner and gives its total regret.

A learner has `Decider`'s `describe_tasks`, `describe_actions`, `learn`, `choose` and `observe`. All
learners face the same draws, and none sees the truth.
"""

import csv
import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from kinlearn.envs.streams import stream

SEGMENTS = np.array(["city", "suburb", "village"])
# How many actions each real table offers in a round, and its rounds.
TABLES = {
    "oboe": (20, 30),
    "jester": (10, 30),
    "sat": (5, 20),
    "senate": (10, 40),
    "personality": (10, 20),
    "weka": (5, 15),
}
MOST_TASKS = 600


class Batch(NamedTuple):
    """Requests whose rewards all arrive before the next batch."""

    tasks: np.ndarray  # (n,)
    actions: np.ndarray  # (K,) or (n, K)
    means: np.ndarray  # (n, K)
    rewards: np.ndarray  # (n, K): what each action would pay
    context: dict[str, np.ndarray] | None = None


class Simulation(NamedTuple):
    attributes: dict[str, np.ndarray] | None  # of the tasks
    batches: Iterator[Batch]
    usual_reward: float  # for the rivals, which are told it

    def play(self, learner: Any) -> float:
        if self.attributes:
            learner.describe_tasks(self.attributes)
        return sum(_play(learner, batch)[0] for batch in self.batches)


def _play(learner: Any, batch: Batch) -> tuple[float, np.ndarray]:
    decision = learner.choose(batch.tasks, batch.actions, batch.context)
    chosen = np.arange(len(batch.tasks)), (batch.actions == decision.action[:, None]).argmax(axis=1)
    learner.observe(decision.id, batch.rewards[chosen])
    return float(np.sum(batch.means.max(axis=1) - batch.means[chosen])), decision.action


def _clicks(tasks: np.ndarray, actions: np.ndarray, logits: np.ndarray, rng: Any) -> Batch:
    means = expit(logits)
    return Batch(tasks, actions, means, 1.0 * (rng.random((len(tasks), 1)) < means))


def offers(seed: int, stores: int = 30, days: int = 20, requests: int = 200) -> Simulation:
    """Ten live offers, of which the two oldest are replaced each day. Rewards come the next day."""
    rng, count = stream(seed, "offers"), 10 + 2 * days
    segments = np.arange(stores) % 3
    logits = -3.5 + rng.normal(0, 0.3, (stores, 1)) + rng.normal(0, 0.5, count)
    logits += rng.normal(0, 0.25, (3, count))[segments] + rng.normal(0, 0.1, (stores, count))

    def batches() -> Iterator[Batch]:
        for day in range(days):
            tasks = rng.permutation(np.arange(stores).repeat(requests))
            live = 2 * day + np.arange(10)
            yield _clicks(tasks, live, logits[tasks][:, live], rng)

    attributes = {"task": np.arange(stores), "segment": SEGMENTS[segments]}
    return Simulation(attributes, batches(), usual_reward=0.035)


def visitors(seed: int, count: int = 6000, batch: int = 150) -> Simulation:
    """Tasks that come once, and of which only the segment is known."""
    rng = stream(seed, "visitors")
    segments = rng.integers(3, size=count)
    logits = -2.5 + rng.normal(0, 0.5, (count, 1)) + rng.normal(0, 0.5, 6)
    logits += rng.normal(0, 0.5, (3, 6))[segments]
    groups = np.arange(count).reshape(-1, batch)
    batches = (_clicks(tasks, np.arange(6), logits[tasks], rng) for tasks in groups)
    return Simulation({"task": np.arange(count), "segment": SEGMENTS[segments]}, batches, 0.1)


def regulars(seed: int, stores: int = 24, batches: int = 600, batch: int = 20) -> Simulation:
    """Five offers that stay for good, and whose clicks arrive a few requests later."""
    rng, segments = stream(seed, "regulars"), np.arange(stores) % 3
    logits = -2.2 + rng.normal(0, 0.3, (stores, 1)) + rng.normal(0, 0.5, 5)
    logits += rng.normal(0, 0.5, (3, 5))[segments] + rng.normal(0, 0.1, (stores, 5))
    groups = rng.integers(stores, size=(batches, batch))
    played = (_clicks(tasks, np.arange(5), logits[tasks], rng) for tasks in groups)
    return Simulation({"task": np.arange(stores), "segment": SEGMENTS[segments]}, played, 0.12)


def strangers(seed: int, count: int = 40, arms: int = 12, rounds: int = 250) -> Simulation:
    """Tasks that share nothing, and meet the same arms again and again."""
    rng = stream(seed, "strangers")
    means, tasks = rng.normal(0, 0.5, (count, arms)), np.arange(count)
    batches = (
        Batch(tasks, np.arange(arms), means, means + rng.normal(size=(count, 1)))
        for _ in range(rounds)
    )
    return Simulation({"task": tasks, "segment": SEGMENTS[tasks % 3]}, batches, 0.0)


def weather(seed: int, stores: int = 60, rounds: int = 100, kinds: int = 2) -> Simulation:
    """Stores that differ in how the weather acts on five promotions, as in the example log."""
    rng, tasks = stream(seed, "weather"), np.arange(stores)
    effects = 3 * rng.normal(size=(kinds, 5))
    effects = effects + np.tensordot(
        rng.normal(size=(stores, 2)), rng.normal(0, 4, (2, kinds, 5)), 1
    )
    effects[0] = 15 * rng.normal(size=(kinds, 5))
    effects += rng.normal(100, 20, (stores, 1, 1))

    def batches() -> Iterator[Batch]:
        for _ in range(rounds):
            today = rng.integers(kinds, size=stores)
            means, context = effects[tasks, today], {"weather": np.char.add("w", today.astype(str))}
            yield Batch(tasks, np.arange(5), means, means + rng.normal(0, 8, (stores, 1)), context)

    return Simulation(None, batches(), 100.0)


class RealTable:
    """A folder with `rewards.csv.gz`, and perhaps `tasks.csv` and `actions.csv`."""

    def __init__(self, folder: Path, offered: int, rounds: int) -> None:
        self.offered, self.rounds = offered, rounds
        with gzip.open(folder / "rewards.csv.gz", "rt") as file:
            tasks, actions, rewards = np.loadtxt(file, delimiter=",", skiprows=1).T
        self.task_names, rows = np.unique(tasks.astype(int), return_inverse=True)
        table = np.full((len(self.task_names), int(actions.max()) + 1), np.nan)
        table[rows, actions.astype(int)] = rewards
        self.table, self.task_names = table[:MOST_TASKS], self.task_names[:MOST_TASKS]
        self.tasks = _attributes(folder / "tasks.csv", "task")
        self.actions = _attributes(folder / "actions.csv", "action")

    def play(self, learner: Any, seed: int, newcomers: bool) -> float:
        """Each round, a task is offered random actions that it has not played.

        With `newcomers`, most tasks are first given as a log, and the others play ten rounds.
        """
        rng, unplayed = stream(seed, "table"), ~np.isnan(self.table)
        if self.tasks:
            learner.describe_tasks(self.tasks)
        if self.actions:
            learner.describe_actions(self.actions)
        rows = rng.permutation(len(self.table))
        if newcomers:
            known, rows = np.split(rows, [round(0.7 * len(rows))])
            length = min(2 * self.rounds, int(0.7 * self.table.shape[1]))
            actions = _sample(unplayed[known], length, rng).T.ravel()
            known = np.tile(known, length)
            rewards = self.table[known, actions]
            log = {"task": self.task_names[known], "action": actions, "reward": rewards}
            learner.learn({name: column[~np.isnan(rewards)] for name, column in log.items()})
        regret = 0.0
        for _ in range(10 if newcomers else self.rounds):
            offers = _sample(unplayed[rows], self.offered, rng)
            full = np.take_along_axis(unplayed[rows], offers, axis=1).all(axis=1)
            means = self.table[rows[full, None], offers[full]]
            lost, played = _play(
                learner, Batch(self.task_names[rows[full]], offers[full], means, means)
            )
            unplayed[rows[full], played] = False
            regret += lost
        return regret


def _sample(allowed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.argsort(rng.random(allowed.shape) + ~allowed, axis=1)[:, :count]


def _attributes(path: Path, key: str) -> dict[str, np.ndarray] | None:
    if not path.exists():
        return None
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    names = [name for name in rows[0] if name.startswith("f_")]
    columns = {name: np.array([float(row[name]) for row in rows]) for name in names}
    return {key: np.array([int(row[key]) for row in rows]), **columns}
