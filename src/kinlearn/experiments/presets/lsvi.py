"""MTLR-LSVI and LSVI beside the lone learners, as tasks are added."""

from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results
from kinlearn.experiments.presets.common import listing, ratios, swept

ALONE, MTLR, DEFAULT, ELEANOR = "LSVI-UCB, tuned", "MTLR-LSVI", "LSVI", "ELEANOR, tuned"

STUDIES = [
    Study(
        name="lock",
        title="The lock",
        description=(
            "Tasks of rank 4 with 24 features play 100 episodes of 5 steps together. Only "
            "MTLR-LSVI is told the rank. The lone learners are the best of a grid at each point."
        ),
        problem="lock",
        play={"episodes": 100},
        sweep={"problem.n_tasks": [2, 6, 18, 54]},
        learners={
            ALONE: {"use": "LSVIUCB", "tune": {"ridge": [0.3, 1, 3], "width": [0.5, 1, 2]}},
            ELEANOR: {"use": "ELEANOR", "tune": {"width": [0.5, 1, 2]}},
            MTLR: {"use": "MTLRLSVI", "rank": 4},
            DEFAULT: "LSVI",
        },
        log_axes=True,
        seeds=5,
    )
]


def answer(results: Results) -> list[str]:
    study = results["lock"]
    to_eleanor = study.series(MTLR)[-1].over(study.series(ELEANOR)[-1])
    return [
        f"With {listing(swept(study))} tasks, MTLR-LSVI has {ratios(study, MTLR)} times the regret "
        f"of tuned LSVI-UCB. LSVI, told no rank, has {ratios(study, DEFAULT)}.",
        f"ELEANOR, the paper's comparison, has {ratios(study, ELEANOR)}. With the most tasks "
        f"MTLR-LSVI has {to_eleanor:.2f} times its regret, where the two bounds' rates differ by "
        "sqrt(k / d) = 0.41 in the limit of many tasks.",
        f"Total regret grows as the number of tasks to the power {study.exponent(MTLR):.2f} for "
        f"MTLR-LSVI and {study.exponent(ALONE):.2f} alone. Theorem 4's two terms have 0.5 and 1.",
    ]
