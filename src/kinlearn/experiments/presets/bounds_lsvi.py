"""Regret on the instance of Theorem 5, between its lower bound and Theorem 4's upper one."""

from kinlearn.envs import HypercubeMDPs
from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results
from kinlearn.experiments.presets.common import UNIFORM, span
from kinlearn.theory import lsvi_upper_bound

MTLR, THEORY = "MTLR-LSVI", "MTLR-LSVI, theory radius"
NORM_BOUND = 4.0  # the appendix's D


def theorem_4(problem: HypercubeMDPs) -> dict[str, float]:
    bound = lsvi_upper_bound(
        tasks=problem.n_tasks,
        dimension=problem.features.shape[2],
        rank=problem.rank,
        episodes=problem.n_episodes,
        horizon=problem.horizon,
        norm_bound=NORM_BOUND,
    )
    return {"upper_bound": bound}


STUDIES = [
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
            MTLR: "MTLRLSVI",
            THEORY: {
                "use": "MTLRLSVI",
                "radius": "theory",
                "episodes": "problem.n_episodes",
                "norm_bound": NORM_BOUND,
            },
            "LSVI-UCB": "LSVIUCB",
            UNIFORM: "Uniform",
        },
        baseline=UNIFORM,
        measures=["lower_bound", theorem_4],
        lines=["upper_bound", "lower_bound"],
        log_axes=True,
    )
]


def answer(results: Results) -> list[str]:
    study = results["mdp-groups"]
    above = [
        score.regret.value / score.measure("lower_bound").value for score in study.series(MTLR)
    ]
    below = [
        score.measure("upper_bound").value / score.regret.value for score in study.series(THEORY)
    ]
    to_uniform = [study.ratio(score).value for score in study.series(MTLR)]
    return [
        f"On the hard MDPs, MTLR-LSVI's regret is {span(above, '.0f')} times the lower bound. With "
        f"its theory radius it is {span(below, ',.0f')} times below the upper bound. It has "
        f"{span(to_uniform, '.2f')} times the regret of uniform play, and its exponent in T is "
        f"{study.exponent(MTLR):.2f}: the gaps shrink as 1 / sqrt(T), so any learner would show "
        "about 0.5."
    ]
