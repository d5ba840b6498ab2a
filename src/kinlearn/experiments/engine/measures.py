"""What a study can record beside regret. Each gives nothing for a learner that it does not fit."""

from typing import Any

from kinlearn.envs import HypercubeMDPs
from kinlearn.experiments.engine.play import is_bandit
from kinlearn.theory.mtlr import lsvi_upper_bound, oful_upper_bound

__all__ = ["coverage", "lower_bound", "upper_bound"]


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
    if not hasattr(problem, "rank"):
        return {}
    sizes = {"tasks": problem.n_tasks, "rank": problem.rank}
    if is_bandit(problem):
        sizes |= {"dimension": problem.dimension, "rounds": problem.rounds}
        zeta = getattr(problem, "misspecification", 0.0)
        return {"upper_bound": oful_upper_bound(**sizes, misspecification=zeta)}
    if not isinstance(problem, HypercubeMDPs):
        return {}
    sizes |= {"dimension": problem.features.shape[2], "episodes": problem.n_episodes}
    bound = lsvi_upper_bound(**sizes, horizon=problem.horizon, norm_bound=problem.norm_bound)
    return {"upper_bound": bound}
