"""BUC-MatrixRL's transfer regret by task variance, training tasks, ridge, misalignment and psi."""

from itertools import product
from typing import Any

import numpy as np

from kinlearn import theory
from kinlearn.envs import MDPFamily
from kinlearn.envs.streams import stream
from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.play import Steps, task_episodes
from kinlearn.experiments.engine.results import Results, StudyResults
from kinlearn.experiments.presets.common import listing, ratios, swept
from kinlearn.intervals import ratio
from kinlearn.rl import BUCMatrixRL, FixedPolicy

ALONE, DEFAULT, ORACLE, AVERAGE, GLOBAL = "alone", "default", "oracle bias", "eq 13", "eq 14"
EPISODES, TEST_TASKS, TRAINING_TASKS, SEEDS = 30, 6, 8, 24


def as_printed(problem: MDPFamily, seed: int, bias: str, ridge: float | None = None) -> BUCMatrixRL:
    """BUC-MatrixRL with a fixed ridge, under which eqs 13 and 14 are the paper's and have no guard.

    The `bias` "oracle" is the family's mean core. The ridge is by default the concentration of the
    Dirichlet distribution that has the family's variance, which is the Bayesian choice.
    """
    mean_core = problem.mean_task().cores()[0]
    if ridge is None:
        spread = float(np.sum(mean_core * (1 - mean_core)))
        ridge = spread / theory.task_variance(problem.cores(), mean_core) - 1
    known = problem.features, problem.shared_rewards, problem.horizon
    chosen: Any = mean_core if bias == "oracle" else bias
    return BUCMatrixRL(*known, bias=chosen, ridge=ridge, seed=seed)


def meta_train(problem: MDPFamily, learner: Any, seed: int, training_tasks: int) -> Steps:
    """Algorithm 2, and then the test tasks, which are the same for any `training_tasks`."""
    for task in range(training_tasks):
        list(task_episodes(problem, learner, seed, task, EPISODES))
    return _meta_test(problem, learner, seed)


def from_logs(problem: MDPFamily, learner: Any, seed: int, focus: float = 0.0) -> Steps:
    """Train on logs in which each task has a favourite feature, and then play the test tasks.

    With probability `focus` a task takes the action that has most of its favourite, and otherwise
    any action. This varies misalignment and leaves the cores as they are.
    """
    rng, shape = stream(seed, "logs"), (problem.horizon, problem.n_states, problem.n_actions)
    for task, _ in product(range(TRAINING_TASKS), range(EPISODES)):
        focused = rng.random((*shape[:2], 1)) < focus
        player = FixedPolicy(np.where(focused, problem.features[..., task], rng.random(shape)))
        rollout = problem.play(player.plan([task], [0]), [task], [0], rng)
        learner.learn([task], rollout.states, rollout.actions, rollout.rewards)
    return _meta_test(problem, learner, seed)


def _meta_test(problem: MDPFamily, learner: Any, seed: int) -> Steps:
    learner.freeze()
    for task in range(TRAINING_TASKS, problem.n_tasks):
        yield from task_episodes(problem, learner, seed, task, EPISODES)


def family_measures(problem: MDPFamily, learner: BUCMatrixRL) -> dict[str, float]:
    """Var about the mean core, the error of the frozen bias (eq 12), and the ridge in use."""
    mean_core = problem.mean_task().cores()[0]
    return {
        "variance": theory.task_variance(problem.cores(), mean_core),
        "bias_error": theory.bias_error(mean_core, learner.bias),
        "ridge": learner.ridge,
    }


def error_bounds(problem: MDPFamily, learner: BUCMatrixRL) -> dict[str, float]:
    """Theorems 5.1's and 5.2's bounds on eq 12, and what they are made from."""
    grams = np.array([learner.gram(task) for task in range(TRAINING_TASKS)])
    cores, mean_core = problem.cores()[:TRAINING_TASKS], problem.mean_task().cores()[0]
    constants = theory.regularity(problem.features)
    given: dict[str, Any] = {"steps": EPISODES * problem.horizon, "ridge": learner.ridge}
    given["sampling_error"] = theory.sampling_error(cores, mean_core)
    least, least_of_sum = (max(np.linalg.eigvalsh(v).min(), 0) for v in (grams, grams.sum(axis=0)))
    skews = theory.weighted_misalignment(cores, grams).tolist()
    return {
        "misalignment": float(theory.misalignment(grams).max()),
        "sampling_error": given["sampling_error"],
        "corollary_d_1_1": theory.sampling_error_bound(
            tasks=TRAINING_TASKS,
            core_norm=len(mean_core) ** 0.5,  # each row of a core is a distribution
            variance=theory.task_variance(problem.cores(), mean_core),
        ),
        "theorem_5_1": theory.average_bias_error_bound(constants, eigenvalue=least, **given),
        "theorem_5_2": theory.ridge_bias_error_bound(
            constants, eigenvalue=least_of_sum, misalignments=skews, **given
        ),
    }


ESTIMATORS = {
    AVERAGE: {"use": as_printed, "bias": "average"},
    GLOBAL: {"use": as_printed, "bias": "ridge"},
}
WITH_ORACLE = {ORACLE: {"use": as_printed, "bias": "oracle"}, **ESTIMATORS}
_FAMILY = {"use": "simplex", "concentration": 20, "n_tasks": TRAINING_TASKS + TEST_TASKS}
_PSI = {"next_features": "problem.next_features"}


def _study(description: str, **settings: Any) -> Study:
    usual: dict[str, Any] = {
        "problem": _FAMILY,
        "play": {"use": meta_train, "training_tasks": TRAINING_TASKS},
        "measures": [family_measures],
        "seeds": SEEDS,
    }
    setting = f"Regret is that of {TEST_TASKS} simplex test tasks over {EPISODES} episodes each."
    return Study(description=f"{description} {setting}", **usual | settings)


STUDIES = [
    _study(
        "Var falls as 1 / (concentration + 1). The oracle and eqs 13 and 14 are told the ridge "
        "that suits it. The default learns its ridge, and guards against strangers.",
        name="variance",
        title="Task variance",
        learners={ALONE: "UCMatrixRL", DEFAULT: "BUCMatrixRL", **WITH_ORACLE},
        sweep={"problem.concentration": [2, 20, 200]},
        log_axes=True,
    ),
    _study(
        "The concentration is 20.",
        name="training-tasks",
        title="Training tasks",
        learners={ALONE: "UCMatrixRL", **ESTIMATORS},
        sweep={"play.training_tasks": [1, 3, TRAINING_TASKS]},
    ),
    _study(
        "The least ridge is about the paper's 1 / (T Var).",
        name="ridge",
        title="A fixed ridge",
        learners={label: WITH_ORACLE[label] for label in (ORACLE, AVERAGE)},
        sweep={"learners.*.ridge": [0.009, 1, 20, 400]},
        log_axes=True,
    ),
    _study(
        "Training tasks are logs that favour one feature each, more strongly with a higher focus. "
        "There are 20 actions, and the concentration is 5.",
        name="misalignment",
        title="Misalignment",
        problem=_FAMILY | {"concentration": 5, "n_actions": 20},
        play=from_logs,
        learners=ESTIMATORS,
        sweep={"play.focus": [0, 0.9]},
        measures=[family_measures, error_bounds],
    ),
    _study(
        "The 40 next states fall into 5 overlapping regions, which psi describes.",
        name="regions",
        title="A psi that is not one-hot",
        problem=_FAMILY | {"n_states": 40, "n_next_features": 5},
        learners={
            ALONE: "UCMatrixRL",
            DEFAULT: "BUCMatrixRL",
            f"{ALONE}, told psi": {"use": "UCMatrixRL", **_PSI},
            f"{DEFAULT}, told psi": {"use": "BUCMatrixRL", **_PSI},
        },
        measures=[],
    ),
]


def answer(results: Results) -> list[str]:
    variance, tasks, ridge, aligned, regions = results.studies
    lone, default = variance.score(ALONE, 20), variance.score(DEFAULT, 20)
    worst = ratio(*([run["worst_task"] for run in score.finished] for score in (default, lone)))
    by_ridge = {
        label: listing(f"{score.over(lone):.2f}" for score in ridge.series(label))
        for label in ridge.learners
    }
    return [
        f"At a task variance of {_measured(variance, ORACLE, 'variance')}, BUC-MatrixRL with eq 13 "
        f"has {ratios(variance, AVERAGE)} of the regret of learning alone.",
        f"There eq 14 has {ratios(variance, GLOBAL)}; the oracle {ratios(variance, ORACLE)}; and "
        f"the default {ratios(variance, DEFAULT)}. At the middle variance, the default's worst "
        f"test task has {worst:.2f} of the regret of the lone learner's worst.",
        f"After {listing(swept(tasks))} training tasks, eq 13 has {ratios(tasks, AVERAGE)}, and "
        f"eq 14 {ratios(tasks, GLOBAL)}.",
        f"With the ridge fixed at {listing(swept(ridge))}, the oracle has {by_ridge[ORACLE]}, "
        f"and eq 13 {by_ridge[AVERAGE]}. The first of those ridges is "
        f"about the paper's, and the default learns {default.measure('ridge'):.0f}.",
        f"At a misalignment of {_measured(aligned, GLOBAL, 'misalignment')}, the error of the bias "
        f"(eq 12) is {_measured(aligned, AVERAGE, 'bias_error')} for eq 13 and "
        f"{_measured(aligned, GLOBAL, 'bias_error')} for eq 14. Theorems 5.1 and 5.2 bound them by "
        f"{_measured(aligned, AVERAGE, 'theorem_5_1', '.0f')}, and by "
        f"{_measured(aligned, GLOBAL, 'theorem_5_2', '.0f')}. Eq 14 has {ratios(aligned, GLOBAL)} "
        "of eq 13's regret.",
        "Where psi describes overlapping regions, regret over that of learning alone without it is "
        + listing(f"{regions.ratio(score):.2f} ({score.learner})" for score in regions.scores[1:])
        + ".",
    ]


def _measured(study: StudyResults, learner: str, name: str, spec: str = ".2f") -> str:
    return listing(format(score.measure(name), spec) for score in study.series(learner))
