"""What a study can record beside regret. Each gives nothing for a learner that it does not fit."""

from typing import Any

from kinlearn.experiments.engine.play import is_bandit
from kinlearn.theory.mtlr import oful_upper_bound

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
    """What Theorems 1 and 2 of Hu et al. promise for MTLR-OFUL with its theory radius."""
    if not (is_bandit(problem) and hasattr(problem, "rank")):
        return {}
    bound = oful_upper_bound(
        tasks=problem.n_tasks,
        dimension=problem.dimension,
        rank=problem.rank,
        rounds=problem.rounds,
        misspecification=getattr(problem, "misspecification", 0.0),
    )
    return {"upper_bound": bound}
