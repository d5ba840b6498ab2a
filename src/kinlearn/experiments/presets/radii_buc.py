"""BUC-MatrixRL's theory radius beside its calibrated bonus: coverage, optimism and regret."""

from typing import Any

import numpy as np

from kinlearn.envs import MDPFamily
from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results
from kinlearn.experiments.presets.common import UNIFORM, always_held, looseness
from kinlearn.inputs import InputError
from kinlearn.rl import BUCMatrixRL

CALIBRATED, THEORY = "BUC-MatrixRL", "BUC-MatrixRL, theory radius"
EPISODES = 150


def core_coverage(problem: MDPFamily, learner: Any) -> dict[str, float]:
    """For task 0: whether its Q is optimistic, and how its core lies in the ellipsoid, if any."""
    if not isinstance(learner, BUCMatrixRL):
        return {}
    found = {"optimism": float(np.mean(learner.q_values(0) >= problem.optimal_q(0) - 1e-9))}
    try:
        region = learner.confidence_set(0)
    except InputError:  # the calibrated bonus has none
        return found
    needed = region.distance(problem.cores()[0])
    covered = float(needed <= region.radius)
    return found | {"coverage": covered, "radius": region.radius, "radius_needed": needed}


STUDIES = [
    Study(
        name="core-radius",
        title="BUC-MatrixRL",
        description=(
            "6 simplex tasks together. Coverage is the share of episodes in which the ellipsoid of "
            "Theorem 4.1 holds the first task's core, and optimism the share of that task's action "
            "values that are at least the optimal ones."
        ),
        problem={"use": "simplex", "n_tasks": 6},
        play={"episodes": EPISODES},
        learners={
            CALIBRATED: "BUCMatrixRL",
            THEORY: {"use": "BUCMatrixRL", "radius": "theory", "episodes": EPISODES},
            UNIFORM: "Uniform",
        },
        baseline=UNIFORM,
        watch=[core_coverage],
        seeds=20,
    )
]


def answer(results: Results) -> list[str]:
    study = results["core-radius"]
    theory, calibrated = study.score(THEORY), study.score(CALIBRATED)
    return [
        f"BUC-MatrixRL's theory set {always_held(theory)}, and its radius, a distance, is "
        f"{looseness(theory):.1f} times what is needed. "
        f"{theory.measure('optimism').value:.0%} of its action values were optimistic, against "
        f"{calibrated.measure('optimism').value:.0%} with the calibrated bonus. As a share of "
        f"uniform play's, regret is {study.ratio(theory):.2f} with the theory radius and "
        f"{study.ratio(calibrated):.2f} with the calibrated bonus."
    ]
