"""What M tasks are promised when each learns alone: the bounds that Hu et al. compare theirs with.

The paper quotes only their rates, M d sqrt(T) and H M d sqrt(T). Here they have constants, from
the same steps as its own proofs, so that the two can be set side by side.
"""

from math import log, sqrt

from kinlearn.theory.mtlr import check_arguments, potential, regret_of_optimism


def lone_oful_upper_bound(
    *,
    tasks: int,
    dimension: int,
    rounds: int,
    delta: float = 0.05,
    misspecification: float = 0.0,
) -> float:
    """OFUL on each task, with a ridge of 1 and a chance of failure of delta / M for each:

    M (2 T zeta + 2 beta sqrt(2 T d log(1 + T / d))), where
    beta = sqrt(d log(1 + T / d) + 2 log(M / delta)) + sqrt(T) zeta + 1.

    Args:
        tasks: M, the number of tasks.
        dimension: d, the number of features.
        rounds: T, the rounds that each task plays.
        delta: The chance that the statement fails.
        misspecification: zeta, how far an expected reward may be from linear.
    """
    check_arguments(tasks, dimension, 1, delta, rounds=rounds, misspecification=misspecification)
    noise = sqrt(potential(1, dimension, rounds) / 2 + 2 * log(tasks / delta))
    radius = noise + sqrt(rounds) * misspecification + 1
    learning = 2 * radius * sqrt(rounds * potential(1, dimension, rounds))
    return tasks * (2 * rounds * misspecification + learning)


def eleanor_radius(
    *,
    dimension: int,
    episodes: int,
    horizon: int,
    delta: float = 0.05,
    bellman_error: float = 0.0,
    norm_bound: float = 1.0,
    ridge: float = 1.0,
) -> float:
    """One task's counterpart of Lemma 9, for a ridge fit. Like alpha, it is a squared distance:

    (sqrt(d log(1 + T / (lambda d)) + 2 d log(1 + 4 D sqrt(T)) + 2 log(2 H / delta))
     + 1 + sqrt(T) I + sqrt(lambda) D)^2

    The root bounds the noise for every next-step value in a net of spacing 1 / (2 sqrt(T)) over
    the ball of radius D, and the 1 is the most that the values in between can add.

    Args:
        dimension: d, the number of features.
        episodes: T, the episodes that each task plays.
        horizon: H, the steps in an episode.
        delta: The chance that the statement fails.
        bellman_error: I, the inherent Bellman error.
        norm_bound: D, a bound on the length of each task's coefficients.
        ridge: lambda, the ridge of the regression.
    """
    check_arguments(
        1,
        dimension,
        1,
        delta,
        episodes=episodes,
        horizon=horizon,
        bellman_error=bellman_error,
        norm_bound=norm_bound,
        ridge=ridge,
    )
    net = dimension * log(1 + 4 * norm_bound * sqrt(episodes))
    growth = dimension * log(1 + episodes / (ridge * dimension))
    noise = sqrt(growth + 2 * net + 2 * log(2 * horizon / delta))
    return (noise + 1 + sqrt(episodes) * bellman_error + sqrt(ridge) * norm_bound) ** 2


def eleanor_upper_bound(
    *,
    tasks: int,
    dimension: int,
    episodes: int,
    horizon: int,
    delta: float = 0.05,
    bellman_error: float = 0.0,
    norm_bound: float = 1.0,
) -> float:
    """ELEANOR on each task: Theorem 4's formula, with M times `eleanor_radius` as alpha.

    Each task's radius has a chance of failure of delta / M.

    Args:
        tasks: M, the number of tasks.
        dimension: d, the number of features.
        episodes: T, the episodes that each task plays.
        horizon: H, the steps in an episode.
        delta: The chance that the statement fails.
        bellman_error: I, the inherent Bellman error.
        norm_bound: D, a bound on the length of each task's coefficients.
    """
    check_arguments(tasks, dimension, 1, delta)
    radius = eleanor_radius(
        dimension=dimension,
        episodes=episodes,
        horizon=horizon,
        delta=delta / tasks,
        bellman_error=bellman_error,
        norm_bound=norm_bound,
    )
    return horizon * regret_of_optimism(
        tasks * radius, tasks, dimension, episodes, delta, bellman_error
    )
