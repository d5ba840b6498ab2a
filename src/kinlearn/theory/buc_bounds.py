"""The regret bounds of Müller and Pacchiano, for N `episodes` of `horizon` H, so T = N H.

Every printed bound rests on the paper's Lemma 3.1, which is false, so each comes with the bound
that the proof gives without it. They are about `radius="theory"` with delta = 1 / T and the true
|W - M|_F as `bias_distance`. Where the paper leaves a constant C open, it is Theorem 4.2's 2.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from kinlearn.inputs import number, positive, whole
from kinlearn.theory.buc_confidence import Regularity


class RegretBound(NamedTuple):
    """A bound as printed, which is unproved, and as eq 50 gives it with the corrected radius."""

    with_lemma_3_1: float
    without_lemma_3_1: float


def uc_matrix_rl_bound(
    constants: Regularity, *, episodes: int, horizon: int, ridge: float, core_norm: float
) -> RegretBound:
    """Theorem 3.2: Theorem 4.2 with a zero bias, for a core with |M|_F = `core_norm`.

    Args:
        constants: Those of Assumption 3.1, from `regularity`.
        episodes: N, so that a task lasts T = N H steps.
        horizon: H, the steps in an episode.
        ridge: The pull of a core toward the bias.
    """
    return buc_matrix_rl_bound(
        constants, episodes=episodes, horizon=horizon, ridge=ridge, distance=core_norm
    )


def buc_matrix_rl_bound(
    constants: Regularity, *, episodes: int, horizon: int, ridge: float, distance: float
) -> RegretBound:
    """Theorem 4.2, for a task at `distance` |W - M|_F from the bias:

    (C'_psi sqrt(d' d log TD) + sqrt(ridge) distance) 2 C_psi H sqrt(C_{phi,ridge} T d log D).

    Without Lemma 3.1, 2 H replaces C_{phi,ridge} = 4 + C_phi / ridge, and the chance that the
    ellipsoid fails adds 1.

    Args:
        constants: Those of Assumption 3.1, from `regularity`.
        episodes: N, so that a task lasts T = N H steps.
        horizon: H, the steps in an episode.
        ridge: The pull of a core toward the bias.
    """
    steps = _steps(episodes, horizon)
    ridge, distance = positive("ridge", ridge), number("distance", distance)
    size, growth = constants.n_features, constants.log_growth(steps, ridge)
    noise = math.sqrt(constants.n_next_features * size * (math.log(steps) + growth))
    printed_radius = constants.target * noise + math.sqrt(ridge) * distance
    radius = constants.radius(steps, ridge, 1 / steps, distance)
    common = 2 * constants.psi * horizon * math.sqrt(steps * size * growth)
    return RegretBound(
        printed_radius * common * math.sqrt(4 + constants.phi / ridge),
        radius * common * math.sqrt(2 * horizon) + 1,
    )


def transfer_bound(
    constants: Regularity, *, episodes: int, horizon: int, ridge: float, deviation: float
) -> RegretBound:
    """Theorem 4.3. `deviation` is Mad_W for its first form, or sqrt(Var_W) for its second.

    Theorem 4.2 is linear in the distance, so its mean over tasks is its value at their mean.

    Args:
        constants: Those of Assumption 3.1, from `regularity`.
        episodes: N, so that a task lasts T = N H steps.
        horizon: H, the steps in an episode.
        ridge: The pull of a core toward the bias.
    """
    distance = number("deviation", deviation)
    return buc_matrix_rl_bound(
        constants, episodes=episodes, horizon=horizon, ridge=ridge, distance=distance
    )


def estimated_bias_bound(
    constants: Regularity, *, episodes: int, horizon: int, variance: float, error: float
) -> RegretBound:
    """Theorems 5.1 and 5.2, where Var = `variance` about the mean core + the bias's `error`:

    2 C_psi H d C'_psi sqrt(C_{phi,ridge} d' T log(T + T^3 C_phi Var / d)), at ridge 1 / (T Var).

    That is only the paper's leading term. The bound without Lemma 3.1 is all of Theorem 4.3.

    Args:
        constants: Those of Assumption 3.1, from `regularity`.
        episodes: N, so that a task lasts T = N H steps.
        horizon: H, the steps in an episode.
    """
    steps, size = _steps(episodes, horizon), constants.n_features
    spread = positive("variance + error", number("variance", variance) + number("error", error))
    ridge = 1 / (steps * spread)
    logarithm = math.log(steps + steps**3 * constants.phi * spread / size)
    root = math.sqrt((4 + constants.phi / ridge) * constants.n_next_features * steps * logarithm)
    whole_bound = transfer_bound(
        constants, episodes=episodes, horizon=horizon, ridge=ridge, deviation=math.sqrt(spread)
    )
    printed = 2 * constants.psi * horizon * size * constants.target * root
    return whole_bound._replace(with_lemma_3_1=printed)


def sampling_error_bound(
    *, tasks: int, core_norm: float, variance: float, delta: float = 0.05
) -> float:
    """Corollary D.1.1: with chance 1 - `delta`, the `sampling_error` of G `tasks` is at most

    2 log(2 / delta) C / G + sqrt(2 log(2 / delta) Var / G),

    where no core's norm passes C = `core_norm`, and Var is the `variance` about the mean core. The
    paper prints the mean of the cores' distances, which does not shrink with G; this is the
    distance of their mean, as its eq 54 needs.
    """
    share = 2 * math.log(2 / number("delta", delta, high=1, above=True)) / whole("tasks", tasks)
    return share * number("core_norm", core_norm) + math.sqrt(share * number("variance", variance))


def average_bias_error_bound(
    constants: Regularity, *, steps: int, ridge: float, sampling_error: float, eigenvalue: float
) -> float:
    """Theorem 5.1's bound on eq 12 for the average: (H + beta / sqrt(ridge + eigenvalue))^2.

    `sampling_error` H comes from the function of that name, or from `sampling_error_bound`.
    `eigenvalue` is the least of any task's V_g after T `steps`. Lemma 3.1 plays no part.

    Args:
        constants: Those of Assumption 3.1, from `regularity`.
        ridge: The pull of a core toward the bias.
    """
    steps, ridge = whole("steps", steps), positive("ridge", ridge)
    radius = constants.radius(steps, ridge, 1 / steps, constants.core_norm)
    noise = radius / math.sqrt(ridge + number("eigenvalue", eigenvalue))
    return (number("sampling_error", sampling_error) + noise) ** 2


def ridge_bias_error_bound(
    constants: Regularity,
    *,
    steps: int,
    ridge: float,
    sampling_error: float,
    eigenvalue: float,
    misalignments: Sequence[float],
) -> float:
    """Theorem 5.2's bound on eq 12 for global ridge, as printed. Lemma 3.1 plays no part.

    `eigenvalue` is the least of sum V_g, and `misalignments` holds eq 15 for each of the G + 1
    tasks: G earlier ones, and the current one.

    Args:
        constants: Those of Assumption 3.1, from `regularity`.
        steps: T, the steps that each task has played.
        ridge: The pull of a core toward the bias.
        sampling_error: From the function of that name, or from `sampling_error_bound`.
    """
    steps, ridge = whole("steps", steps), positive("ridge", ridge)
    tasks, size = whole("the number of misalignments", len(misalignments)), constants.n_features
    floor = ridge + number("eigenvalue", eigenvalue)
    logarithm = math.log(steps + (tasks - 1) * steps**2 * constants.phi / (ridge * size))
    noise = size * constants.core / floor + constants.target * math.sqrt(2 * logarithm / floor)
    skew = 2 * tasks * number("misalignments", max(misalignments))
    return (number("sampling_error", sampling_error) + noise + skew) ** 2


def _steps(episodes: int, horizon: int) -> int:
    return whole("episodes", episodes) * whole("horizon", horizon)
