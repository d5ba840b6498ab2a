"""MTLR-OFUL's regret against d, k, M and T, beside Theorem 1's M sqrt(dkT) + d sqrt(kMT)."""

from math import sqrt

from kinlearn import intervals
from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results, StudyResults
from kinlearn.experiments.presets.common import (
    ALONE,
    GREEDY,
    GREEDY_LOW_RANK,
    MTLR,
    UNIFORM,
    listing,
    lone_linucb,
    span,
)

BASE = {"dimension": 16, "rank": 2, "tasks": 40, "rounds": 100}
SWEEPS = {
    "dimension": ("d", [4, 8, 16, 32]),
    "rank": ("k", [1, 2, 4, 8]),
    "tasks": ("M", [10, 20, 40, 80]),
    "rounds": ("T", [25, 50, 100, 200]),
}
LEARNERS = {
    MTLR: "MTLROFUL",
    GREEDY: GREEDY_LOW_RANK,
    ALONE: lone_linucb([0.4, 2.5, 15], [0, 0.7, 1.5]),
    UNIFORM: "Uniform",
}
GAIN_TASKS, GAIN_ROUNDS = [8, 24, 72, 216], [64, 192]
SEEDS = 6

STUDIES = [
    Study(
        name=key,
        title=f"Regret against {symbol}",
        description=(
            "Low-rank tasks with 20 fresh candidates a round. Held fixed: "
            + listing(f"{SWEEPS[name][0]} = {size}" for name, size in BASE.items() if name != key)
            + "."
        ),
        problem={"use": "LinearBandits", **BASE},
        sweep={f"problem.{key}": sizes},
        learners=LEARNERS,
        baseline=ALONE,
        log_axes=True,
        seeds=SEEDS,
    )
    for key, (symbol, sizes) in SWEEPS.items()
] + [
    Study(
        name="gain",
        title="The gain from sharing, as tasks and rounds are added",
        description="d = 8 and k = 2 throughout, so that sqrt(d/k) is always 2.",
        problem={"use": "LinearBandits", "dimension": 8, "rank": 2},
        sweep={"problem.tasks": GAIN_TASKS, "problem.rounds": GAIN_ROUNDS},
        learners=LEARNERS,
        baseline=ALONE,
        log_axes=True,
        seeds=SEEDS,
    )
]


def answer(results: Results) -> list[str]:
    measured = listing(
        f"{results[key].exponent(MTLR):.2f} in {symbol}" for key, (symbol, _) in SWEEPS.items()
    )
    promised = listing(
        f"{intervals.exponent(sizes, [[_rate(**BASE | {key: n})] for n in sizes]):.2f}"
        for key, (_, sizes) in SWEEPS.items()
    )
    by_dimension, gain = results["dimension"], results["gain"]
    to_greedy = [
        mine.over(greedy).value
        for study in results.studies
        for mine, greedy in zip(study.series(MTLR), study.series(GREEDY), strict=True)
    ]
    return [
        f"MTLR-OFUL's regret has exponents {measured}. Over the same sizes, Theorem 1's rate has "
        f"{promised}.",
        "The exponent in d is not the worst case's: the best of 20 random unit candidates pays "
        f"less as d grows, so that uniform play's exponent is {by_dimension.exponent(UNIFORM):.2f}"
        f" and the lone learner's {by_dimension.exponent(ALONE):.2f}.",
        "The gain is the tuned lone learner's regret over MTLR-OFUL's. Where sqrt(d/k) is 2, and "
        f"with {listing(GAIN_TASKS)} tasks, it is "
        + "; and ".join(f"{_gains(gain, rounds)} after {rounds} rounds" for rounds in GAIN_ROUNDS)
        + ".",
        f"Over all these sizes MTLR-OFUL has {span(to_greedy, '.2f')} times the regret of a greedy "
        "learner on the same low-rank fit.",
    ]


def _rate(dimension: int, rank: int, tasks: int, rounds: int) -> float:
    return tasks * sqrt(dimension * rank * rounds) + dimension * sqrt(rank * tasks * rounds)


def _gains(study: StudyResults, rounds: int) -> str:
    points = [(tasks, rounds) for tasks in GAIN_TASKS]
    return listing(f"{study.score(ALONE, *at).over(study.score(MTLR, *at)):.1f}" for at in points)
