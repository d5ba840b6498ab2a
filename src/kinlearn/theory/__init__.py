"""The papers' radii, measures and bounds."""

from kinlearn.theory.bellman_error import inherent_bellman_error
from kinlearn.theory.buc_bounds import (
    average_bias_error_bound,
    buc_matrix_rl_bound,
    estimated_bias_bound,
    ridge_bias_error_bound,
    sampling_error_bound,
    transfer_bound,
    uc_matrix_rl_bound,
)
from kinlearn.theory.buc_confidence import regularity
from kinlearn.theory.buc_measures import (
    bias_error,
    misalignment,
    sampling_error,
    task_deviation,
    task_variance,
    transfer_regret,
    weighted_misalignment,
    worst_transfer_regret,
)
from kinlearn.theory.lone import eleanor_radius, eleanor_upper_bound, lone_oful_upper_bound
from kinlearn.theory.mtlr import (
    lsvi_lower_bound,
    lsvi_radius,
    lsvi_upper_bound,
    oful_lower_bound,
    oful_radius,
    oful_upper_bound,
)

__all__ = [
    "average_bias_error_bound",
    "bias_error",
    "buc_matrix_rl_bound",
    "eleanor_radius",
    "eleanor_upper_bound",
    "estimated_bias_bound",
    "inherent_bellman_error",
    "lone_oful_upper_bound",
    "lsvi_lower_bound",
    "lsvi_radius",
    "lsvi_upper_bound",
    "misalignment",
    "oful_lower_bound",
    "oful_radius",
    "oful_upper_bound",
    "regularity",
    "ridge_bias_error_bound",
    "sampling_error",
    "sampling_error_bound",
    "task_deviation",
    "task_variance",
    "transfer_bound",
    "transfer_regret",
    "uc_matrix_rl_bound",
    "weighted_misalignment",
    "worst_transfer_regret",
]
