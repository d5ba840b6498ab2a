"""The loops that set a learner on a problem. Each yields (step, regret of all tasks there)."""

from collections import deque
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.envs.bandits.problem import Offer
from kinlearn.envs.streams import stream
from kinlearn.exploration import UnitBall
from kinlearn.inputs import InputError, Ints, whole

__all__ = ["in_turn", "together"]

Steps: TypeAlias = Iterator[tuple[int, float]]


class StepRegret(float):
    """One step's regret over all tasks, which also knows each task's part.

    A loop of the user's own may yield a plain number instead, and then has no regret by task.
    """

    parts: list[tuple[Any, float]]

    @classmethod
    def of(cls, tasks: ArrayLike, regret: ArrayLike) -> "StepRegret":
        total, names, amounts = cls(np.sum(regret)), np.asarray(tasks), np.asarray(regret)
        itemised = names.ndim == 1 and names.shape == amounts.shape
        total.parts = list(zip(names.tolist(), amounts.tolist(), strict=True)) if itemised else []
        return total


def is_bandit(problem: Any) -> bool:
    return hasattr(problem, "offer")


def together(problem: Any, learner: Any, seed: int, *, episodes: int = 200) -> Steps:
    """All tasks at once: a bandit problem for its own rounds, or MDPs for `episodes`."""
    _check_names(problem, learner)
    if is_bandit(problem):
        yield from _rounds(problem, learner)
        return
    rng, tasks = stream(seed, "episodes"), np.arange(problem.n_tasks)
    for episode in range(whole("episodes", episodes)):
        yield episode, _episode(problem, learner, tasks, rng)


def in_turn(
    problem: Any,
    learner: Any,
    seed: int,
    *,
    episodes: int = 300,
    training_tasks: int = 0,
    freeze: bool = False,
) -> Steps:
    """MDPs one after another, for `episodes` each. The first `training_tasks` are not scored.

    With `freeze`, a learner that can do so stops learning across tasks when training ends.
    """
    whole("training_tasks", training_tasks, 0, problem.n_tasks - 1)
    for task in range(problem.n_tasks):
        if freeze and task == training_tasks and hasattr(learner, "freeze"):
            learner.freeze()
        for step in task_episodes(problem, learner, seed, task, episodes):
            if task >= training_tasks:
                yield step


def task_episodes(problem: Any, learner: Any, seed: int, task: int, episodes: int) -> Steps:
    """One MDP, whose draws do not depend on which others came before."""
    _check_names(problem, learner)
    rng = stream(seed, f"episodes of task {task}")
    for episode in range(whole("episodes", episodes)):
        yield episode, _episode(problem, learner, np.array([task]), rng)


def _takes_names(learner: Any) -> bool:
    return hasattr(learner, "describe_actions")


def _check_names(problem: Any, learner: Any) -> None:
    if _takes_names(learner) and not hasattr(problem, "names_on_offer"):
        other = "Bandit" if is_bandit(problem) else "an agent for MDPs, such as LSVI"
        raise InputError(
            f"{type(learner).__name__} chooses among named actions, which this "
            f"{type(problem).__name__} does not offer; use {other}, or a problem such as oboe"
        )


def _rounds(problem: Any, learner: Any) -> Steps:
    choose = _by_features
    if _takes_names(learner):
        choose = _by_name
        if (tasks := getattr(problem, "task_attributes", None)) is not None:
            learner.describe_tasks(tasks)
        if (actions := getattr(problem, "action_attributes", None)) is not None:
            learner.describe_actions(actions)
    late: deque[tuple[Any, Any]] = deque()
    for step in range(problem.rounds):
        offer = Offer(*problem.offer())
        played, ids = choose(problem, learner, offer)
        rewards, regret = problem.pull(played)
        late.append((ids, rewards))
        if len(late) > getattr(problem, "delay", 0):
            learner.observe(*late.popleft())
        yield step, StepRegret.of(offer.tasks, regret)


def _by_features(problem: Any, learner: Any, offer: Offer) -> tuple[Any, Any]:
    candidates = UnitBall(problem.dimension) if offer.features is None else offer.features
    decision = learner.choose(offer.tasks, candidates, offer.available)
    return decision.action, decision.id


def _by_name(problem: Any, learner: Any, offer: Offer) -> tuple[Any, Any]:
    """The places of the chosen names among those on offer, and the decisions' ids."""
    names = np.asarray(problem.names_on_offer(), dtype=object)
    decision = learner.choose(offer.tasks, names, available=offer.available)
    chosen = names == np.asarray(decision.action, dtype=object)[:, None]
    if offer.available is not None:  # padding may repeat a name
        chosen &= offer.available
    if not chosen.any(axis=1).all():
        raise InputError(f"{type(learner).__name__} chose an action that is not on offer")
    return chosen.argmax(axis=1), decision.id


def _episode(problem: Any, learner: Any, tasks: Ints, rng: np.random.Generator) -> float:
    starts = problem.start_states(tasks, rng)
    states, actions, rewards, regret = problem.play(learner.plan(tasks, starts), tasks, starts, rng)
    learner.learn(tasks, states, actions, rewards)
    return StepRegret.of(tasks, regret)
