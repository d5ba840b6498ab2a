"""Optimism against explore-then-commit, on the action sets that each was made for."""

from typing import Any

from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results, StudyResults
from kinlearn.experiments.presets.common import ALONE, DEFAULT, MTLR, UNIFORM, listing, lone_linucb

COMMIT = "explore-then-commit, tuned"
PROBLEM = {"use": "LinearBandits", "tasks": 30, "dimension": 12, "rank": 2, "rounds": 200}
_SCALES = {"subspace_scale": [0.01, 0.03, 0.1, 0.3, 1], "weights_scale": [0.1, 0.3, 1, 3]}
_ON_THE_BALL = lone_linucb([0.3, 1, 4], [1, 2])
_ON_SETS = lone_linucb([0.3, 4, 16], [0, 1, 2])


def _study(name: str, title: str, about: str, alone: dict[str, Any], **changes: Any) -> Study:
    problem = PROBLEM | {"arms": name} | changes
    return Study(
        name=name,
        title=title,
        description=f"{problem['tasks']} tasks of rank 2 with 12 features. {about}",
        problem=problem,
        learners={
            DEFAULT: "Bandit",
            MTLR: "MTLROFUL",
            COMMIT: {"use": "ExploreThenCommit", "tune": _SCALES},
            ALONE: alone,
            UNIFORM: "Uniform",
        },
        baseline=ALONE,
        seeds=5,
    )


STUDIES = [
    _study("ball", "The unit ball", "Any vector of length at most 1 may be played.", _ON_THE_BALL),
    _study(
        "crowded-ball",
        "The unit ball with many tasks",
        "Explore-then-commit's bound beats learning alone only if M is well above d k^2 = 48.",
        lone_linucb([1], [1, 2]),
        arms="ball",
        tasks=300,
    ),
    _study("fresh", "Random finite sets", "Each round offers 20 new unit vectors.", _ON_SETS),
    _study(
        "ill-conditioned",
        "Ill-conditioned sets",
        "Each round offers 20 unit vectors that lie close to 3 of the directions, and those "
        "directions change every 50 rounds.",
        _ON_SETS,
    ),
]


def answer(results: Results) -> list[str]:
    wins: dict[str, list[str]] = {}
    for study in results.studies:
        wins.setdefault(_winner(study), []).append(study.title.lower())
    winners = (f"{learner} on {listing(titles)}" for learner, titles in wins.items())
    return [
        f"The least regret is that of {'; '.join(winners)}.",
        *(
            f"On {study.title.lower()}, regret over the tuned lone learner's is "
            + listing(
                f"{study.ratio(study.score(learner)):.2f} for {_named(learner)}"
                for learner in (DEFAULT, MTLR, COMMIT)
            )
            + "."
            for study in results.studies
        ),
    ]


def _winner(study: StudyResults) -> str:
    return _named(min(study.scores, key=lambda score: score.regret.value).learner)


def _named(learner: str) -> str:
    return {DEFAULT: "the default", ALONE: "the lone learner"}.get(learner, learner.split(",")[0])
