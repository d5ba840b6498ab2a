"""MTLR-OFUL's regret against d, k, M and T, beside Theorem 1's M sqrt(dkT) + d sqrt(kMT)."""

from math import sqrt

from kinlearn import intervals
from kinlearn.envs import LinearBandits
from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results, StudyResults
from kinlearn.experiments.presets.common import ALONE, MTLR, UNIFORM, listing, lone_linucb

BASE = {"dimension": 16, "rank": 2, "tasks": 40, "rounds": 100}
SWEEPS = {
    "dimension": ("d", [4, 8, 16, 32]),
    "rank": ("k", [1, 2, 4, 8]),
    "tasks": ("M", [10, 20, 40, 80]),
    "rounds": ("T", [50, 100, 200, 400]),
}
LEARNERS = {MTLR: "MTLROFUL", ALONE: lone_linucb([0.3, 2, 12], [0, 1]), UNIFORM: "Uniform"}


def _in_proportion(dimension: int, seed: int) -> LinearBandits:
    return LinearBandits(
        dimension=dimension, rank=BASE["rank"], tasks=3 * dimension, rounds=8 * dimension, seed=seed
    )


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
    )
    for key, (symbol, sizes) in SWEEPS.items()
] + [
    Study(
        name="proportion",
        title="Regret against d, with M and T in proportion",
        description="M = 3d, T = 8d and k = 2, so that no size is still in its first rounds.",
        problem=_in_proportion,
        sweep={"problem.dimension": SWEEPS["dimension"][1]},
        learners=LEARNERS,
        baseline=ALONE,
        log_axes=True,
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
    by_dimension = results["dimension"]
    return [
        f"MTLR-OFUL's regret has exponents {measured}. Over the same sizes, Theorem 1's rate has "
        f"{promised}.",
        "The gain is the tuned lone learner's regret over MTLR-OFUL's. "
        f"For {_gains(results['rank'], 'rank')}. For {_gains(by_dimension, 'dimension')}. With M "
        f"and T growing in proportion, for {_gains(results['proportion'], 'dimension')}. Theorem 1 "
        "itself gives only 1 / (sqrt(k/d) + sqrt(k/M)), which nears sqrt(d/k) if M is far above d.",
        "The exponent in d is not the worst case's: the best of 20 random unit candidates pays "
        f"less as d grows, so that uniform play's exponent is {by_dimension.exponent(UNIFORM):.2f}"
        f" and the lone learner's {by_dimension.exponent(ALONE):.2f}.",
    ]


def _rate(dimension: int, rank: int, tasks: int, rounds: int) -> float:
    return tasks * sqrt(dimension * rank * rounds) + dimension * sqrt(rank * tasks * rounds)


def _gains(study: StudyResults, key: str) -> str:
    symbol, sizes = SWEEPS[key]
    gains = (study.score(ALONE, size).over(study.score(MTLR, size)).value for size in sizes)
    points = [BASE | {key: size} for size in sizes]
    ideal = (sqrt(point["dimension"] / point["rank"]) for point in points)
    return (
        f"{symbol} = {listing(sizes)} it is {listing(f'{gain:.2f}' for gain in gains)}, where "
        f"sqrt(d/k) is {listing(f'{gain:.2f}' for gain in ideal)}"
    )
