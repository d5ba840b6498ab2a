"""BUC-MatrixRL's transfer regret against task variance, training tasks, ridge and misalignment."""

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
from kinlearn.rl import BUCMatrixRL, FixedPolicy

ALONE, ORACLE, AVERAGE, GLOBAL = "alone", "oracle bias", "eq 13, average", "eq 14, ridge"
EPISODES, TEST_TASKS, TRAINING_TASKS = 60, 6, 8


def oracle(problem: MDPFamily, seed: int, ridge: Any = "learned") -> BUCMatrixRL:
    """BUC-MatrixRL with the family's true mean core as its bias."""
    known = problem.features, problem.shared_rewards, problem.horizon
    return BUCMatrixRL(*known, bias=problem.mean_task().cores()[0], seed=seed, ridge=ridge)


def meta_train(
    problem: MDPFamily, learner: Any, seed: int, training_tasks: int = TRAINING_TASKS
) -> Steps:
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


def alignment_measures(problem: MDPFamily, learner: BUCMatrixRL) -> dict[str, float]:
    """The training tasks' largest misalignment, and Theorem 5.2's bound on eq 12."""
    grams = np.array([learner.gram(task) for task in range(TRAINING_TASKS)])
    cores, mean_core = problem.cores()[:TRAINING_TASKS], problem.mean_task().cores()[0]
    bound = theory.ridge_bias_error_bound(
        theory.regularity(problem.features),
        steps=EPISODES * problem.horizon,
        ridge=1.0,
        sampling_error=float(np.linalg.norm(cores.mean(axis=0) - mean_core)),
        eigenvalue=float(np.linalg.eigvalsh(grams.sum(axis=0))[0]),
        misalignments=theory.weighted_misalignment(cores, grams).tolist(),
    )
    return {"misalignment": float(theory.misalignment(grams).max()), "error_bound": bound}


LEARNERS = {
    ALONE: "UCMatrixRL",
    ORACLE: oracle,
    AVERAGE: {"use": "BUCMatrixRL", "bias": "average"},
    GLOBAL: {"use": "BUCMatrixRL", "bias": "ridge"},
}
_SETTING = f"Regret is that of {TEST_TASKS} simplex test tasks over {EPISODES} episodes each."
_FAMILY = {"use": "simplex", "n_tasks": TRAINING_TASKS + TEST_TASKS}
_COMMON: dict[str, Any] = {"problem": _FAMILY, "play": meta_train, "measures": [family_measures]}

STUDIES = [
    Study(
        name="variance",
        title="Task variance",
        description=f"Var falls as 1 / (concentration + 1). {_SETTING}",
        learners=LEARNERS,
        sweep={"problem.concentration": [2, 20, 200]},
        log_axes=True,
        **_COMMON,
    ),
    Study(
        name="training-tasks",
        title="Training tasks",
        description=f"The concentration is 20. {_SETTING}",
        learners=LEARNERS,
        sweep={"play.training_tasks": [1, 3, 8]},
        **_COMMON,
    ),
    Study(
        name="ridge",
        title="A fixed ridge",
        description=f"The least ridge is about the paper's 1 / (T Var). {_SETTING}",
        learners=LEARNERS,
        sweep={"learners.*.ridge": [0.004, 1, 20, 400]},
        log_axes=True,
        **_COMMON,
    ),
    Study(
        name="misalignment",
        title="Misalignment",
        description=(
            "Training tasks are logs that favour one feature each, more strongly with a higher "
            f"focus. There are 20 actions, and the concentration is 5. {_SETTING}"
        ),
        problem={**_FAMILY, "concentration": 5, "n_actions": 20},
        play=from_logs,
        learners={label: LEARNERS[label] for label in (AVERAGE, GLOBAL)},
        sweep={"play.focus": [0, 0.5, 0.9]},
        measures=[family_measures, alignment_measures],
    ),
]


def answer(results: Results) -> list[str]:
    variance, tasks = results["variance"], results["training-tasks"]
    ridge, aligned = results["ridge"], results["misalignment"]
    lone = variance.score(ALONE, 20)
    by_ridge = {
        label: listing(f"{score.over(lone).value:.2f}" for score in ridge.series(label))
        for label in ridge.learners
    }
    focused = swept(aligned)[-1]
    return [
        f"At a task variance of {_measured(variance, ORACLE, 'variance')}, BUC-MatrixRL with eq 13 "
        f"has {ratios(variance, AVERAGE)} of the regret of learning alone.",
        f"There eq 14 has {ratios(variance, GLOBAL)}, and the oracle {ratios(variance, ORACLE)}. "
        f"After {listing(swept(tasks))} training tasks, eq 13 has {ratios(tasks, AVERAGE)}, eq 14 "
        f"{ratios(tasks, GLOBAL)}, and the oracle {ratios(tasks, ORACLE)}.",
        f"With the ridge fixed at {listing(swept(ridge))}, regret over the default lone learner's "
        f"is {by_ridge[ORACLE]} for the oracle, {by_ridge[AVERAGE]} for eq 13, {by_ridge[GLOBAL]} "
        f"for eq 14 and {by_ridge[ALONE]} alone. The first of those ridges is the paper's; the "
        f"learned one is {variance.score(AVERAGE, 20).measure('ridge'):.0f}.",
        f"At a misalignment of {_measured(aligned, GLOBAL, 'misalignment')}, the error of the bias "
        f"(eq 12) is {_measured(aligned, GLOBAL, 'bias_error')} for eq 14 and "
        f"{_measured(aligned, AVERAGE, 'bias_error')} for eq 13. Theorem 5.2 bounds eq 14's by "
        f"{_measured(aligned, GLOBAL, 'error_bound', '.0f')}. At the highest, eq 14's regret is "
        f"{aligned.ratio(aligned.score(GLOBAL, focused)):.2f} of eq 13's.",
    ]


def _measured(study: StudyResults, learner: str, name: str, spec: str = ".2f") -> str:
    return listing(format(score.measure(name).value, spec) for score in study.series(learner))
