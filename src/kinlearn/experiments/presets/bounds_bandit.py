"""Regret on the instances of Theorem 3, between their lower bound and Theorem 2's upper one."""

from typing import Any

from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results, StudyResults
from kinlearn.experiments.presets.common import ALONE, MTLR, UNIFORM, lone_linucb, span

THEORY = "MTLR-OFUL, theory radius"
SIZES = {"tasks": 12, "dimension": 8, "rank": 2}
INSTANCES: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "bandit-groups": (
        "groups that share a corner of a hypercube",
        {"use": "HypercubeBandits", **SIZES},
        {"problem.rounds": [10, 30, 90]},
    ),
    "bandit-subspace": (
        "a hypercube for each task in a shared subspace",
        {"use": "HypercubeBandits", **SIZES, "grouped": False},
        {"problem.rounds": [10, 30, 90]},
    ),
    "bandit-needles": (
        "misspecified groups that each seek one arm among 300",
        {"use": "NeedleBandits", **SIZES, "dimension": 24, "rounds": 30, "candidates": 300},
        {"problem.misspecification": [0.05, 0.1, 0.2]},
    ),
}
_THEORY = {
    "use": "MTLROFUL",
    "radius": "theory",
    "rounds": "problem.rounds",
    "misspecification": "problem.misspecification",
}

STUDIES = [
    Study(
        name=name,
        title=f"Bandits: {title}",
        description=(
            f"12 tasks, rank 2 and {problem['dimension']} features. The lower bound holds for any "
            "learner on this instance. The upper one is the paper's, with its proof's constants."
        ),
        problem=problem,
        sweep=sweep,
        learners={
            MTLR: "MTLROFUL",
            THEORY: _THEORY,
            ALONE: lone_linucb([10, 300], [0, 1]),
            UNIFORM: "Uniform",
        },
        baseline=UNIFORM,
        measures=["lower_bound", "upper_bound"],
        lines=["upper_bound", "lower_bound"],
        log_axes=True,
    )
    for name, (title, problem, sweep) in INSTANCES.items()
]


def answer(results: Results) -> list[str]:
    studies = [results[name] for name in INSTANCES]
    slack = [1 / share for study in studies for share in _shares(study, THEORY, "upper_bound")]
    above = [share for study in studies for share in _shares(study, MTLR, "lower_bound")]
    to_uniform = [study.ratio(score).value for study in studies for score in study.series(MTLR)]
    return [
        f"On the hard bandits, MTLR-OFUL's regret is {span(above, '.1f')} times "
        f"the lower bound. With its theory radius it is {span(slack, ',.0f')} "
        "times below the upper bound.",
        f"It has {span(to_uniform, '.2f')} times the regret of uniform play: "
        "these instances hide their gaps just below what the rounds can reveal, so they test the "
        "bounds and cannot rank learners. Its exponent in T is "
        f"{studies[0].exponent(MTLR):.2f} on the groups, where both bounds have about 0.5, and "
        f"in zeta {studies[2].exponent(MTLR):.2f} on the needles, where the lower bound has 1.",
    ]


def _shares(study: StudyResults, learner: str, bound: str) -> list[float]:
    return [score.regret.value / score.measure(bound).value for score in study.series(learner)]
