"""MTLR-LSVI's theory radius beside its calibrated one: coverage and regret."""

from typing import Any

import numpy as np
from scipy.linalg import null_space

from kinlearn.envs import MDPFamily
from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results
from kinlearn.experiments.presets.common import UNIFORM
from kinlearn.rl import MTLRLSVI

CALIBRATED, THEORY = "MTLR-LSVI", "MTLR-LSVI, theory radius"
EPISODES, RANK = 60, 3


def backup_coverage(problem: MDPFamily, learner: Any) -> dict[str, float]:
    """Lemma 9 for the last plan: whether each step's fit is within the radius of the true backup
    of the values that the plan gave the step after. The problem must be exactly linear."""
    found = learner.solution if isinstance(learner, MTLRLSVI) else None
    if found is None:
        return {}
    phi, levels = problem.features, found.estimates.shape[2] - problem.features.shape[2]
    inputs = np.pad(phi, ((0, 0), (0, 0), (levels, 0)), constant_values=1.0)
    values = np.zeros(problem.transitions.shape[:3])
    values[:, :-1] = np.einsum("sap,hmp->mhsa", inputs, found.coefficients[1:]).max(axis=3)
    backups = problem.rewards + np.einsum("mhsat,mht->mhsa", problem.transitions, values)
    # With a level, many coefficients can give the true backup; the nearest one counts.
    flat = inputs.reshape(-1, inputs.shape[2])
    truth = backups.reshape(*values.shape[:2], -1).swapaxes(0, 1) @ np.linalg.pinv(flat).T
    gaps, idle = (truth - found.estimates)[..., None], null_space(flat)
    gaps -= idle @ np.linalg.solve(idle.T @ found.grams @ idle, idle.T @ found.grams @ gaps)
    needed = (gaps.mT @ found.grams @ gaps).sum(axis=(1, 2, 3))
    return {
        "coverage": float(np.all(needed <= found.radii)),
        "radius": float(found.radii.mean()),
        "radius_needed": float(needed.mean()),
    }


STUDIES = [
    Study(
        name="value-radius",
        title="MTLR-LSVI",
        description=(
            "20 lock tasks of rank 3 with 9 features and 3 steps. Coverage is the share of "
            "episodes in which, at every step, the ellipsoid of eq 16 holds the true backups."
        ),
        problem={"use": "lock", "n_tasks": 20, "n_features": 9, "rank": RANK, "horizon": 3},
        play={"episodes": EPISODES},
        learners={
            CALIBRATED: {"use": "MTLRLSVI", "rank": RANK},
            THEORY: {"use": "MTLRLSVI", "rank": RANK, "radius": "theory", "episodes": EPISODES},
            UNIFORM: "Uniform",
        },
        baseline=UNIFORM,
        watch=[backup_coverage],
    )
]


def answer(results: Results) -> list[str]:
    study = results["value-radius"]
    theory, calibrated = study.score(THEORY), study.score(CALIBRATED)
    looseness = theory.measure("radius").value / theory.measure("radius_needed").value
    return [
        f"MTLR-LSVI's theory radius, a squared distance, is {looseness:.0f} times what holds the "
        f"true backups, and held them throughout {theory.measure('coverage_min').value:.0%} of "
        "runs. The calibrated radius "
        f"held them in {calibrated.measure('coverage').value:.0%} of episodes. As a share "
        f"of uniform play's, regret is {study.ratio(theory):.2f} with the theory radius and "
        f"{study.ratio(calibrated):.2f} with the calibrated one."
    ]
