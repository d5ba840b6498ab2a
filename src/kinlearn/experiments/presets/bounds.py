"""Regret on the instances of Theorems 3 and 5, between their lower bounds and the upper ones."""

from typing import Any

from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results, StudyResults
from kinlearn.experiments.presets.common import UNIFORM, span

CALIBRATED, THEORY = "calibrated radius", "theory radius"
BOUNDS = ["upper_bound", "lone_upper_bound", "trivial_bound", "lower_bound"]


def _study(learner: str, told: dict[str, str], **settings: Any) -> Study:
    return Study(
        description=(
            f"The learner is {learner[:4]}-{learner[4:]}. The lower bound holds for any learner on "
            "this instance. The upper bounds have their proofs' constants, and the trivial bound "
            "is the most that any learner could lose."
        ),
        learners={
            CALIBRATED: learner,
            THEORY: {"use": learner, "radius": "theory", **told},
            UNIFORM: "Uniform",
        },
        baseline=UNIFORM,
        measures=BOUNDS,
        lines=BOUNDS,
        log_axes=True,
        **settings,
    )


def _bandits(name: str, title: str, sweep: dict[str, Any], **problem: Any) -> Study:
    return _study(
        "MTLROFUL",
        {"rounds": "problem.rounds", "misspecification": "problem.misspecification"},
        name=name,
        title=f"12 bandits of rank 2: {title}",
        problem={"use": "HypercubeBandits", "tasks": 12, "dimension": 8, "rank": 2} | problem,
        sweep={"problem": sweep},
        seeds=5,
    )


def _mdps(name: str, title: str, **problem: Any) -> Study:
    return _study(
        "MTLRLSVI",
        {"episodes": "problem.n_episodes", "norm_bound": "problem.norm_bound"},
        name=name,
        title=f"24 MDPs of 10 steps: {title}",
        problem={"use": "HypercubeMDPs", "n_tasks": 24} | problem,
        play={"episodes": "problem.n_episodes"},
        sweep={"problem.n_episodes": [20, 30]},
        seeds=3,
    )


_ROUNDS = {"rounds": [10, 30, 90]}
BANDITS = [
    _bandits("bandit-groups", "groups that share a corner of a hypercube", _ROUNDS),
    _bandits("bandit-subspace", "a hypercube for each task", _ROUNDS, grouped=False),
    _bandits(
        "bandit-needles",
        "misspecified groups that each seek one arm among 300",
        {"misspecification": [0.05, 0.1, 0.2]},
        use="NeedleBandits",
        dimension=24,
        rounds=30,
        candidates=300,
    ),
]
MDPS = [
    _mdps("mdp-groups", "two groups that each share a chain of hypercubes"),
    _mdps("mdp-subspace", "a chain for each task, of rank 6", n_features=8, rank=6, grouped=False),
]
STUDIES = BANDITS + MDPS


def answer(results: Results) -> list[str]:
    everything = _over_trivial(results.studies, "upper_bound")
    return [
        f"The upper bounds are {span(everything, ',.0f')} times the most that any learner could "
        f"lose{', so they are vacuous at these sizes' if min(everything) > 1 else ''}.",
        _between("bandits, MTLR-OFUL", [results[study.name] for study in BANDITS]),
        _between("MDPs, MTLR-LSVI", [results[study.name] for study in MDPS]),
        "These instances hide their gaps just below what the rounds can reveal, so they test the "
        "lower bounds and cannot rank learners.",
    ]


def _between(subject: str, studies: list[StudyResults]) -> str:
    scores = [(study, score) for study in studies for score in study.series(CALIBRATED)]
    above = [score.regret.value / score.measure("lower_bound").value for _, score in scores]
    to_uniform = [study.ratio(score).value for study, score in scores]
    shared, alone = (span(_over_trivial(studies, bound), ",.0f") for bound in BOUNDS[:2])
    return (
        f"On the hard {subject} has {span(above, '.1f')} times the lower bound, and "
        f"{span(to_uniform, '.2f')} times the regret of uniform play. Its upper bound is {shared} "
        f"times the trivial one, and that for learning alone is {alone} times."
    )


def _over_trivial(studies: list[StudyResults], bound: str) -> list[float]:
    scores = [score for study in studies for score in study.series(THEORY)]
    return [score.measure(bound).value / score.measure("trivial_bound").value for score in scores]
