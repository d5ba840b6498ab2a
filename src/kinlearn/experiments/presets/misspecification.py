"""What MTLR-OFUL loses when rewards are not linear, tasks leave the subspace, or k is wrong."""

from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results
from kinlearn.experiments.presets.common import (
    ALONE,
    DEFAULT,
    MTLR,
    listing,
    lone_linucb,
    ratios,
    swept,
)

RANK, SEEDS = 3, 6
SIZES = {"tasks": 40, "dimension": 16, "rank": RANK, "rounds": 100}
PROBLEM = {"use": "LinearBandits", **SIZES}
LEARNERS = {MTLR: "MTLROFUL", DEFAULT: "Bandit", ALONE: lone_linucb([1, 4, 16], [0, 1])}
ABOUT = "40 tasks, 16 features, rank 3 and 100 rounds."

STUDIES = [
    Study(
        name="nonlinear",
        title="Rewards that are not linear",
        description=f"{ABOUT} Each mean is up to zeta from linear; the linear part has a standard "
        "deviation of 0.25.",
        problem=PROBLEM,
        sweep={"problem.misspecification": [0.0, 0.1, 0.2, 0.4]},
        learners=LEARNERS,
        baseline=ALONE,
        seeds=SEEDS,
    ),
    Study(
        name="stray",
        title="Tasks that stray from the subspace",
        description=f"{ABOUT} Each task is a unit vector in the subspace plus a random vector of "
        "about this length, scaled back to length 1.",
        problem=PROBLEM,
        sweep={"problem.stray": [0.0, 0.25, 0.5, 1.0, 2.0]},
        learners=LEARNERS,
        baseline=ALONE,
        seeds=SEEDS,
    ),
    Study(
        name="rank",
        title="A wrong rank",
        description=f"{ABOUT} Only MTLR-OFUL is told a rank.",
        problem=PROBLEM,
        sweep={f"learners.{MTLR}.rank": [1, 2, RANK, 5, 8]},
        learners=LEARNERS,
        baseline=ALONE,
        seeds=SEEDS,
    ),
]


def answer(results: Results) -> list[str]:
    nonlinear, stray, rank = results["nonlinear"], results["stray"], results["rank"]
    zeta = swept(nonlinear)[-1]
    added = nonlinear.score(MTLR, zeta).regret.value - nonlinear.score(MTLR, 0).regret.value
    term = SIZES["tasks"] * SIZES["rounds"] * SIZES["dimension"] ** 0.5 * zeta
    return [
        f"Told a rank of {listing(swept(rank))} when the truth is {RANK}, MTLR-OFUL has "
        f"{ratios(rank, MTLR)} times the regret of learning alone. The default, told no rank, has "
        f"{rank.ratio(rank.score(DEFAULT, RANK)):.2f}.",
        f"With rewards up to zeta = {listing(swept(nonlinear))} from linear, that ratio is "
        f"{ratios(nonlinear, MTLR)} for MTLR-OFUL and {ratios(nonlinear, DEFAULT)} for the "
        f"default. At zeta = {zeta} MTLR-OFUL's regret has risen by {added:,.0f}, which is "
        f"{added / term:.2f} of Theorem 2's term M T sqrt(d) zeta.",
        f"With tasks that stray from the subspace by {listing(swept(stray))}, it is "
        f"{ratios(stray, MTLR)} for MTLR-OFUL and {ratios(stray, DEFAULT)} for the default.",
    ]
