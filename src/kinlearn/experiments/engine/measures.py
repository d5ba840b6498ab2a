"""What a study can record beside regret. Each gives nothing for a learner that it does not fit."""

from typing import Any

from kinlearn import theory
from kinlearn.envs import HypercubeMDPs
from kinlearn.experiments.engine.play import is_bandit

__all__ = ["coverage", "lone_upper_bound", "lower_bound", "trivial_bound", "upper_bound"]


def coverage(problem: Any, learner: Any) -> dict[str, float]:
    """Whether a bandit learner's confidence set holds the truth, and the radius that would."""
    if not hasattr(learner, "confidence_set"):
        return {}
    region = learner.confidence_set()
    return {
        "coverage": float(region.contains(problem.theta)),
        "radius_needed": region.distance(problem.theta),
        "radius": region.radius,
    }


def lower_bound(problem: Any) -> dict[str, float]:
    """The least expected regret that any learner can have on a hard instance."""
    return {"lower_bound": problem.lower_bound} if hasattr(problem, "lower_bound") else {}


def upper_bound(problem: Any) -> dict[str, float]:
    """What Theorems 1, 2 and 4 of Hu et al. promise for their learners with the theory radius."""
    sizes = _sizes(problem)
    bound = theory.oful_upper_bound if is_bandit(problem) else theory.lsvi_upper_bound
    return {"upper_bound": bound(**sizes, rank=problem.rank)} if sizes else {}


def lone_upper_bound(problem: Any) -> dict[str, float]:
    """The same promise for OFUL or ELEANOR on each task alone."""
    sizes = _sizes(problem)
    bound = theory.lone_oful_upper_bound if is_bandit(problem) else theory.eleanor_upper_bound
    return {"lone_upper_bound": bound(**sizes)} if sizes else {}


def trivial_bound(problem: Any) -> dict[str, float]:
    """The most that any learner can lose under that paper's assumptions: 2 a round, 1 an episode.

    An upper bound that is larger says nothing.
    """
    if not (sizes := _sizes(problem)):
        return {}
    each_task = 2 * sizes["rounds"] if is_bandit(problem) else sizes["episodes"]
    return {"trivial_bound": each_task * sizes["tasks"]}


def _sizes(problem: Any) -> dict[str, Any]:
    """The arguments that the bounds share, or nothing for a problem that they do not fit."""
    zeta = getattr(problem, "misspecification", 0.0)
    if isinstance(problem, HypercubeMDPs):
        return {
            "tasks": problem.n_tasks,
            "dimension": problem.features.shape[2],
            "episodes": problem.n_episodes,
            "horizon": problem.horizon,
            "norm_bound": problem.norm_bound,
            "bellman_error": 2 * zeta,  # Lemma 16
        }
    if not (is_bandit(problem) and hasattr(problem, "rank")):
        return {}
    sizes = {"tasks": problem.n_tasks, "dimension": problem.dimension, "rounds": problem.rounds}
    return sizes | {"misspecification": zeta}
