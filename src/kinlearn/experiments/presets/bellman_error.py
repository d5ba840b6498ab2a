"""What an inherent Bellman error costs, beside the term that Theorem 4 allows for it."""

from kinlearn.envs import MDPFamily
from kinlearn.experiments.engine.baselines import Uniform
from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results
from kinlearn.experiments.presets.common import UNIFORM, listing, ratios, span, swept
from kinlearn.theory import inherent_bellman_error

ALONE, MTLR, DEFAULT = "LSVI-UCB, tuned", "MTLR-LSVI", "LSVI"
TASKS, RANK, HORIZON, EPISODES = 30, 3, 3, 100


def bellman_error(problem: MDPFamily, learner: object) -> dict[str, float]:
    """The two ends of eq 4. They are the family's alone, so one learner's runs carry them."""
    if not isinstance(learner, Uniform):
        return {}
    found = inherent_bellman_error(problem, RANK)
    return {"error_at_least": found.low, "error_at_most": found.high, "zeta": found.zeta}


STUDIES = [
    Study(
        name="bellman-error",
        title="Locks that are not quite linear",
        description=(
            f"{TASKS} lock tasks of rank {RANK} with 12 features play {EPISODES} episodes of "
            f"{HORIZON} steps. This share of every transition and reward is random, and so not "
            "linear in the features."
        ),
        problem={
            "use": "lock",
            "n_tasks": TASKS,
            "n_features": 12,
            "rank": RANK,
            "horizon": HORIZON,
        },
        play={"episodes": EPISODES},
        sweep={"problem.misspecification": [0.0, 0.05, 0.15, 0.4]},
        learners={
            UNIFORM: "Uniform",
            MTLR: {"use": "MTLRLSVI", "rank": RANK},
            DEFAULT: "LSVI",
            ALONE: {"use": "LSVIUCB", "tune": {"width": [0.25, 0.5, 1, 2]}},
        },
        measures=[bellman_error],
        seeds=5,
    )
]


def answer(results: Results) -> list[str]:
    study = results["bellman-error"]
    ends = [
        (score.measure("error_at_least").value, score.measure("error_at_most").value)
        for score in study.series(UNIFORM)
    ]
    exact, *rough = (score.regret.value / (TASKS * EPISODES) for score in study.series(MTLR))
    shares = [
        (regret - exact) / (2 * HORIZON * low)
        for regret, (low, _) in zip(rough, ends[1:], strict=True)
    ]
    return [
        f"With a random share of {listing(swept(study))}, the inherent Bellman error is "
        f"{listing(span(pair, '.2f') for pair in ends)}, and MTLR-LSVI has {ratios(study, MTLR)} "
        "of uniform play's regret.",
        f"LSVI has {ratios(study, DEFAULT)}, and tuned LSVI-UCB {ratios(study, ALONE)}.",
        "Theorem 4's proof allows at least 2 H I of regret an episode for the error. What "
        "MTLR-LSVI loses beyond its regret on the linear family is at most "
        f"{max(shares):.2f} of that.",
    ]
