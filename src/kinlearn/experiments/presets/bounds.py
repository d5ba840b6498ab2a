"""Regret on the instances of Theorems 3 and 5, between their lower bounds and the upper ones."""

from typing import Any

from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results, StudyResults
from kinlearn.experiments.presets.common import ALONE, MTLR, UNIFORM, lone_linucb, span

THEORY = "MTLR-OFUL, theory radius"
LSVI, LSVI_THEORY = "MTLR-LSVI", "MTLR-LSVI, theory radius"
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
_THEORY_SIZES = {"episodes": "problem.n_episodes", "norm_bound": "problem.norm_bound"}
_LINES = ["upper_bound", "lower_bound"]
_BETWEEN_BOUNDS: dict[str, Any] = {
    "baseline": UNIFORM,
    "measures": _LINES,
    "lines": _LINES,
    "log_axes": True,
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
        **_BETWEEN_BOUNDS,
    )
    for name, (title, problem, sweep) in INSTANCES.items()
] + [
    Study(
        name="mdp-groups",
        title="MDPs: groups that share a chain of hypercubes",
        description=(
            "24 tasks in 2 groups, 10 features and 10 steps. The lower bound is that of Lemmas 13 "
            "and 14, and the upper one Theorem 4's, each with its proof's constants."
        ),
        problem={"use": "HypercubeMDPs", "n_tasks": 24},
        play={"episodes": "problem.n_episodes"},
        sweep={"problem.n_episodes": [15, 30, 60]},
        learners={
            LSVI: "MTLRLSVI",
            LSVI_THEORY: {"use": "MTLRLSVI", "radius": "theory", **_THEORY_SIZES},
            "LSVI-UCB": "LSVIUCB",
            UNIFORM: "Uniform",
        },
        **_BETWEEN_BOUNDS,
    )
]


def answer(results: Results) -> list[str]:
    bandits = [results[name] for name in INSTANCES]
    return [
        _between("bandits", bandits, MTLR, THEORY),
        _between("MDPs", [results["mdp-groups"]], LSVI, LSVI_THEORY),
        "These instances hide their gaps just below what the rounds can reveal, so they test the "
        "bounds and cannot rank learners.",
    ]


def _between(kind: str, studies: list[StudyResults], learner: str, theory: str) -> str:
    slack = [1 / share for study in studies for share in _shares(study, theory, "upper_bound")]
    above = [share for study in studies for share in _shares(study, learner, "lower_bound")]
    to_uniform = [study.ratio(score).value for study in studies for score in study.series(learner)]
    return (
        f"On the hard {kind}, {learner}'s regret is {span(above, '.1f')} times the lower bound, "
        f"and {span(to_uniform, '.2f')} times that of uniform play. With its theory radius it is "
        f"{span(slack, ',.0f')} times below the upper bound."
    )


def _shares(study: StudyResults, learner: str, bound: str) -> list[float]:
    return [score.regret.value / score.measure(bound).value for score in study.series(learner)]
