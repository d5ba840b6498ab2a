"""MTLR-LSVI's theory radius beside its calibrated one, on tasks that meet Lemma 9's assumptions."""

from math import sqrt
from typing import Any

import numpy as np
from scipy.linalg import null_space

from kinlearn.envs import MDPFamily
from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results
from kinlearn.experiments.presets.common import UNIFORM, always_held, looseness
from kinlearn.rl import MTLRLSVI

CALIBRATED, THEORY = "MTLR-LSVI", "MTLR-LSVI, theory radius"
EPISODES, FEATURES, RANK = 60, 6, 2
NORM_BOUND = sqrt(FEATURES) / (1 + sqrt(FEATURES))  # the D for which `envs.leaky` is made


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
        "backups_in_ball": float(np.linalg.norm(truth, axis=2).max() <= NORM_BOUND),
    }


STUDIES = [
    Study(
        name="value-radius",
        title="MTLR-LSVI",
        description=(
            f"20 leaky tasks of rank {RANK} with {FEATURES} features and 3 steps, which meet "
            "Assumptions 3 and 4. Coverage is the share of episodes in which, at every step, the "
            "ellipsoid of eq 16 holds the true backups."
        ),
        problem={"use": "leaky", "n_tasks": 20, "n_features": FEATURES, "rank": RANK},
        play={"episodes": EPISODES},
        learners={
            CALIBRATED: {"use": "MTLRLSVI", "rank": RANK},
            THEORY: {
                "use": "MTLRLSVI",
                "rank": RANK,
                "radius": "theory",
                "episodes": EPISODES,
                "norm_bound": NORM_BOUND,
            },
            UNIFORM: "Uniform",
        },
        baseline=UNIFORM,
        watch=[backup_coverage],
    )
]


def answer(results: Results) -> list[str]:
    study = results["value-radius"]
    theory, calibrated = study.score(THEORY), study.score(CALIBRATED)
    return [
        f"MTLR-LSVI's theory set {always_held(theory)}, and its radius, a squared distance, is "
        f"{looseness(theory):,.0f} times what is needed. The true backups kept to the norm bound, "
        f"as Lemma 9 assumes, in {theory.measure('backups_in_ball').value:.0%} of episodes. The "
        f"calibrated radius held them in {calibrated.measure('coverage').value:.0%}. As a share "
        f"of uniform play's, regret is {study.ratio(theory):.2f} with the theory radius and "
        f"{study.ratio(calibrated):.2f} with the calibrated one."
    ]
