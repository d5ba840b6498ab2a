"""A small run over bandits and MDPs."""

from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results
from kinlearn.experiments.presets.common import ALONE, DEFAULT, MTLR, UNIFORM, lone_linucb

BUC = "BUC-MatrixRL"

STUDIES = [
    Study(
        name="bandits",
        title="Bandits that share a subspace",
        description="40 tasks with 16 features, whose parameters lie in one plane.",
        problem={"use": "LinearBandits", "tasks": 40, "dimension": 16, "rank": 2, "rounds": 80},
        learners={
            DEFAULT: "Bandit",
            MTLR: "MTLROFUL",
            ALONE: lone_linucb([1, 4, 16], [0, 1]),
            UNIFORM: "Uniform",
        },
        baseline=ALONE,
        seeds=8,
    ),
    Study(
        name="mdps",
        title="MDPs that share a mean transition core",
        description="Regret on 3 new MDPs, after 8 others from the same family.",
        problem={"use": "simplex", "concentration": 200, "n_tasks": 11},
        play={"use": "in_turn", "episodes": 60, "training_tasks": 8},
        learners={BUC: "BUCMatrixRL", "alone": "UCMatrixRL", UNIFORM: "Uniform"},
        baseline="alone",
        seeds=8,
    ),
]


def answer(results: Results) -> list[str]:
    bandits, mdps = results["bandits"], results["mdps"]
    return [
        f"The default bandit has {bandits.ratio(bandits.score(DEFAULT)):.2f} times the regret of "
        f"learning each task alone. On new MDPs, {BUC} has {mdps.ratio(mdps.score(BUC)):.2f} times."
    ]
