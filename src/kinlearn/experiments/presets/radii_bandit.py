"""MTLR-OFUL's theory radius beside its calibrated one: coverage, regret and the solver's gap."""

from typing import Any

from kinlearn.envs import LinearBandits
from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results, StudyResults
from kinlearn.experiments.presets.common import (
    ALONE,
    MTLR,
    UNIFORM,
    always_held,
    lone_linucb,
    looseness,
)
from kinlearn.experiments.presets.wider_search import WiderSearch, search_gap

THEORY, OFUL = "MTLR-OFUL, theory radius", "OFUL alone, theory radius"
WIDER, WIDER_THEORY = "wider search", "wider search, theory radius"


def opposite(problem: LinearBandits, learner: Any) -> dict[str, float]:
    """Whether the set also holds minus the truth, under which every worst action is the best."""
    if not hasattr(learner, "confidence_set"):
        return {}
    return {"holds_opposite": float(learner.confidence_set().contains(-problem.theta))}


def _study(name: str, title: str, seeds: int, **sizes: int) -> Study:
    return Study(
        name=name,
        title=f"MTLR-OFUL {title}",
        description=(
            "{tasks} tasks of rank {rank} with {dimension} features, ".format(**sizes)
            + "and the paper's noise of 1. Coverage is the share of rounds in which the set of "
            "eq 8 holds the truth, and its minimum says whether it did in all. The wider search "
            "solves Algorithm 1's problem more nearly, and the gain reached is the share of its "
            "optimism that MTLR-OFUL's own search finds."
        ),
        problem={"use": "LinearBandits", "noise_std": 1.0, **sizes},
        learners={
            MTLR: "MTLROFUL",
            WIDER: {"use": WiderSearch, "radius": "calibrated"},
            THEORY: {"use": "MTLROFUL", "radius": "theory", "rounds": "problem.rounds"},
            WIDER_THEORY: {"use": WiderSearch, "radius": "theory"},
            OFUL: "OFUL",
            ALONE: lone_linucb([0.7, 3, 12, 48], [0, 1, 2]),
            UNIFORM: "Uniform",
        },
        baseline=UNIFORM,
        measures=[search_gap],
        watch=["coverage", opposite],
        seeds=seeds,
    )


STUDIES = [
    _study("bandit-radius", "at a usual size", 10, tasks=30, dimension=12, rank=2, rounds=100),
    _study(
        "binding-radius",
        "where its radius binds",
        5,
        tasks=200,
        dimension=3,
        rank=1,
        rounds=250,
        candidates=8,
    ),
]


def answer(results: Results) -> list[str]:
    return [text for study in STUDIES for text in _findings(results[study.name])]


def _findings(study: StudyResults) -> list[str]:
    theory, wider = study.score(THEORY), study.score(WIDER_THEORY)
    share = {score.learner: f"{study.ratio(score):.2f}" for score in study.scores}
    return [
        f"For {study.title}, the theory set {always_held(theory)}, and held minus the truth in "
        f"{theory.measure('holds_opposite').value:.0%} of rounds. Its radius, a squared distance, "
        f"is {looseness(theory):,.0f} times what is needed.",
        f"There the wider search has {share[WIDER_THEORY]} of uniform play's regret. MTLR-OFUL's "
        f"own search stays near the fit, reaches {wider.measure('gain_reached'):.0%} of the wider "
        f"one's optimism, and has {share[THEORY]}. With the calibrated radius it reaches "
        f"{study.score(WIDER).measure('gain_reached'):.0%} and has {share[MTLR]}, against "
        f"{share[WIDER]}. Alone, OFUL has {share[OFUL]} and tuned LinUCB {share[ALONE]}.",
    ]
