"""The radii and regret bounds of Hu, Chen, Jin, Li and Wang, "Near-Optimal Representation Learning
for Linear Bandits and Linear RL".
"""

from math import log, sqrt

from kinlearn.inputs import number, positive


def oful_radius(
    *,
    tasks: int,
    dimension: int,
    rank: int,
    rounds: int,
    delta: float = 0.05,
    misspecification: float = 0.0,
) -> float:
    """L of eq 53; with a misspecification zeta, L' = 2 L + 32 M T zeta^2 (eq 83).

    Args:
        tasks: M, the number of tasks.
        dimension: d, the number of features.
        rank: k, the number of directions that the tasks share.
        rounds: T, the rounds that each task plays.
        delta: The chance that the statement fails.
        misspecification: zeta, how far an expected reward may be from linear.
    """
    check_arguments(tasks, dimension, rank, delta, rounds=rounds, misspecification=misspecification)
    radius = (
        48 * (tasks * rank + 5 * rank * dimension * log(rank * tasks * rounds))
        + 32 * log(4 * tasks * rounds)
        + 76 * log(1 / delta)
    )
    return 2 * radius + 32 * tasks * rounds * misspecification**2 if misspecification else radius


def oful_upper_bound(
    *,
    tasks: int,
    dimension: int,
    rank: int,
    rounds: int,
    delta: float = 0.05,
    misspecification: float = 0.0,
) -> float:
    """Theorems 1 and 2 with their proofs' constants (eqs 61 and 90, with the 2 of eq 60):

    2 M T zeta + 2 sqrt(T (L + 4 M)) sqrt(2 M d log(1 + T / d))

    Args:
        tasks: M, the number of tasks.
        dimension: d, the number of features.
        rank: k, the number of directions that the tasks share.
        rounds: T, the rounds that each task plays.
        delta: The chance that the statement fails.
        misspecification: zeta, how far an expected reward may be from linear.
    """
    radius = oful_radius(
        tasks=tasks,
        dimension=dimension,
        rank=rank,
        rounds=rounds,
        delta=delta,
        misspecification=misspecification,
    )
    learning = 2 * sqrt(rounds * (radius + 4 * tasks) * potential(tasks, dimension, rounds))
    return 2 * tasks * rounds * misspecification + learning


def oful_lower_bound(
    *, tasks: int, dimension: int, rank: int, rounds: int, misspecification: float = 0.0
) -> float:
    """The rate of Theorem 3, whose constant the paper leaves open:

    M k sqrt(T) + d sqrt(k M T) + M T sqrt(d) zeta

    Args:
        tasks: M, the number of tasks.
        dimension: d, the number of features.
        rank: k, the number of directions that the tasks share.
        rounds: T, the rounds that each task plays.
        misspecification: zeta, how far an expected reward may be from linear.
    """
    check_arguments(tasks, dimension, rank, rounds=rounds, misspecification=misspecification)
    return (
        tasks * rank * sqrt(rounds)
        + dimension * sqrt(rank * tasks * rounds)
        + tasks * rounds * sqrt(dimension) * misspecification
    )


def lsvi_radius(
    *,
    tasks: int,
    dimension: int,
    rank: int,
    episodes: int,
    delta: float = 0.05,
    bellman_error: float = 0.0,
    norm_bound: float = 1.0,
    ridge: float = 1.0,
) -> float:
    """alpha of Lemma 9, with F1 and F2 of eqs 116-118 and the inherent Bellman error I:

    (2 sqrt(M T) I + 2 F1 + sqrt(2 F2 + 4 M D^2 lambda))^2

    Args:
        tasks: M, the number of tasks.
        dimension: d, the number of features.
        rank: k, the number of directions that the tasks share.
        episodes: T, the episodes that each task plays.
        delta: The chance that the statement fails.
        bellman_error: I, the inherent Bellman error.
        norm_bound: D, a bound on the length of each task's coefficients.
        ridge: lambda, the ridge of the regression.
    """
    sizes = {"bellman_error": bellman_error, "norm_bound": norm_bound, "ridge": ridge}
    check_arguments(tasks, dimension, rank, delta, episodes=episodes, **sizes)
    basis = rank * dimension * log(rank * tasks * episodes)
    weights, failure = tasks * rank * log(tasks * episodes), log(2 / delta)
    first = sqrt(9 * basis + 5 * weights + 2 * failure)
    second = sqrt(4 * basis + 5 * weights + 2 * failure) + sqrt(
        rank + 5 * basis + 2 * weights + failure
    )
    bias = 2 * sqrt(tasks * episodes) * bellman_error
    return (bias + 2 * first + sqrt(2 * second + 4 * tasks * norm_bound**2 * ridge)) ** 2


def lsvi_upper_bound(
    *,
    tasks: int,
    dimension: int,
    rank: int,
    episodes: int,
    horizon: int,
    delta: float = 0.05,
    bellman_error: float = 0.0,
    norm_bound: float = 1.0,
) -> float:
    """Theorem 4 with its proof's constants (eqs 159 and 164, with eq 60):

    2 M H T I + 2 H sqrt(alpha T) sqrt(2 M d log(1 + T / d)) + 4 M H sqrt(2 T log(2 T / delta))

    Args:
        tasks: M, the number of tasks.
        dimension: d, the number of features.
        rank: k, the number of directions that the tasks share.
        episodes: T, the episodes that each task plays.
        horizon: H, the steps in an episode.
        delta: The chance that the statement fails.
        bellman_error: I, the inherent Bellman error.
        norm_bound: D, a bound on the length of each task's coefficients.
    """
    radius = lsvi_radius(
        tasks=tasks,
        dimension=dimension,
        rank=rank,
        episodes=episodes,
        delta=delta,
        bellman_error=bellman_error,
        norm_bound=norm_bound,
    )
    each_step = regret_of_optimism(radius, tasks, dimension, episodes, delta, bellman_error)
    return number("horizon", horizon, 1) * each_step


def lsvi_lower_bound(
    *,
    tasks: int,
    dimension: int,
    rank: int,
    episodes: int,
    horizon: int,
    bellman_error: float = 0.0,
) -> float:
    """The rate of Theorem 5, whose constant the paper leaves open:

    M k sqrt(H T) + d sqrt(H k M T) + H M T sqrt(d) I

    Args:
        tasks: M, the number of tasks.
        dimension: d, the number of features.
        rank: k, the number of directions that the tasks share.
        episodes: T, the episodes that each task plays.
        horizon: H, the steps in an episode.
        bellman_error: I, the inherent Bellman error.
    """
    sizes = {"episodes": episodes, "horizon": horizon, "bellman_error": bellman_error}
    check_arguments(tasks, dimension, rank, **sizes)
    return oful_lower_bound(
        tasks=tasks,
        dimension=dimension,
        rank=rank,
        rounds=horizon * episodes,
        misspecification=bellman_error,
    )


def potential(tasks: int, dimension: int, rounds: int) -> float:
    """Eq 60, over all tasks: 2 M d log(1 + T / d) bounds the sum of squared uncertainties."""
    return 2 * tasks * dimension * log(1 + rounds / dimension)


def regret_of_optimism(
    radius: float, tasks: int, dimension: int, episodes: int, delta: float, bellman_error: float
) -> float:
    """Eq 164 for one of the H steps, when the tasks' squared errors sum to at most `radius`."""
    return (
        2 * tasks * episodes * bellman_error
        + 2 * sqrt(radius * episodes * potential(tasks, dimension, episodes))
        + 4 * tasks * sqrt(2 * episodes * log(2 * episodes / delta))
    )


def check_arguments(
    tasks: int, dimension: int, rank: int, delta: float = 1.0, **others: float
) -> None:
    """Refuse what the formulas mean nothing for. A size may be a float, such as 1e6."""
    number("tasks", tasks, 1)
    number("rank", rank, 1, number("dimension", dimension, 1))
    number("delta", delta, high=1, above=True)
    for name, value in others.items():
        if name in ("norm_bound", "ridge"):
            positive(name, value)
        else:
            number(name, value, 0 if name in ("misspecification", "bellman_error") else 1)
