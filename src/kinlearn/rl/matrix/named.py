"""UC-MatrixRL, and BUC-MatrixRL from Müller and Pacchiano.

The paper is "Meta Learning MDPs with Linear Transition Models"; equation numbers are its own.
"""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import (
    Floats,
    InputError,
    Ints,
    TaskId,
    check_size,
    finite,
    number,
    positive,
    task_ids,
    whole,
)
from kinlearn.rl.availability import Mask
from kinlearn.rl.matrix.agent import ModelAgent
from kinlearn.rl.matrix.backups import calibrated_backup
from kinlearn.rl.matrix.biased_ridge import BiasedRidge
from kinlearn.rl.matrix.cores import CoreModel, TheoryRidge
from kinlearn.rl.matrix.designs import Design, design_of, matrix_of, tabular_design
from kinlearn.rl.matrix.ellipsoid import Ellipsoids
from kinlearn.rl.matrix.rewards import LearnedRewards, reward_model
from kinlearn.storage.saveable import Tree
from kinlearn.theory.buc_confidence import CoreEllipsoid, checked_features, regularity

CALIBRATED_RADIUS = 0.4


class BUCMatrixRL(ModelAgent):
    """Optimistic planning in MDPs with P(s' | s, a) = phi(s, a)' M psi(s'), a core M for each task.

    A task's core is estimated by ridge regression toward a bias W (eq 9), so that a new task
    starts from what the others have taught. Tasks may come in turn (Algorithm 2) or together.

    Args:
        features: phi, (S, A, d). The pair of sizes (S, A) stands for one-hot features.
        rewards: (S, A), or None to learn each task's own.
        horizon: Steps in an episode.
        next_features: psi, (S, d'). One-hot if left out.
        bias: "average" (eq 13), "ridge" (eq 14) or a (d, d') matrix.
        seed: Settles ties between actions.
        radius: "calibrated", a number to replace its 0.4, or "theory" for the confidence
            ellipsoid of Theorem 4.1, which learns far more slowly.
        ridge: "learned" sets the pull toward the bias by marginal likelihood, and lets a task
            that the bias predicts badly weaken or drop it. A number is used as it is. "theory" is
            1 / (T Var), and needs `episodes` and `task_variance`. With a zero bias or the
            theory's radius, which needs a fixed ridge, "learned" is the largest |phi|^2.
        episodes: N, the episodes that a task will last, so that T = N H.
        task_variance: Var_W, the mean of |M - W|_F^2 over the family.
        mean_core: The family's mean core. With it, `task_variance` is measured about that core,
            and the theory's ridge follows the bias's error, as in Theorems 5.1 and 5.2.
        delta: The chance that the ellipsoid ever misses a task's core: 1 / T, or else 0.05.
        bias_distance: A bound on |M - W|_F for the ellipsoid. By default sqrt(C_M d) + |W|_F.
        reward_features: (S, A, k), in which unknown rewards are linear. One-hot if left out.
        reward_range: Bounds on unknown rewards. The theory's radius needs them.
        available: Which actions may be taken: (S, A) booleans, or a function from n states to
            (n, A). All, if left out.
    """

    def __init__(
        self,
        features: ArrayLike,
        rewards: ArrayLike | None,
        horizon: int,
        next_features: ArrayLike | None = None,
        bias: Literal["average", "ridge"] | ArrayLike = "average",
        seed: int | None = 0,
        *,
        radius: Literal["calibrated", "theory"] | float = "calibrated",
        ridge: Literal["learned", "theory"] | float = "learned",
        episodes: int | None = None,
        task_variance: float | None = None,
        mean_core: ArrayLike | None = None,
        delta: float | None = None,
        bias_distance: float | None = None,
        reward_features: ArrayLike | None = None,
        reward_range: tuple[float, float] | None = None,
        available: Mask = None,
    ) -> None:
        shape, design, psi, core_shape = _checked_features(features, next_features)
        start = _checked_bias(bias, core_shape)
        self._radius = _word_or_number("radius", radius, ("calibrated", "theory"))
        proved = self._radius == "theory"
        steps = (
            None if episodes is None else whole("episodes", episodes) * whole("horizon", horizon)
        )
        delta = (1 / steps if steps else 0.05) if delta is None else delta
        delta = number("delta", delta, high=1, above=True)
        distance = None if bias_distance is None else number("bias_distance", bias_distance)
        if proved and rewards is None and reward_range is None:
            raise InputError('radius="theory" with unknown rewards needs reward_range')
        mean = None if mean_core is None else _checked_core("mean_core", mean_core, core_shape)
        strength = _checked_ridge(ridge, steps, task_variance, mean)
        if strength is None and (proved or not (isinstance(start, str) or start.any())):
            strength = design.scale
        reward_features = _checked_reward_features(reward_features, shape)

        self._cores = CoreModel(design, shape[0], psi, start, strength)
        shared = None if proved else self._cores.regression.estimator
        paid = reward_model(rewards, shape, reward_range, reward_features, shared)
        self._ellipsoids = None
        if proved:
            constants = regularity(matrix_of(design.snapshot()).reshape(*shape, -1), psi)
            self._ellipsoids = Ellipsoids(self._cores, constants, delta, distance)
        super().__init__(horizon, self._cores, paid, available, seed)
        self._given = {
            "next_features": psi,
            "delta": delta,
            "bias_distance": distance,
            "reward_features": reward_features,
        }

    @property
    def bias(self) -> Floats:
        """W, (d, d')."""
        return self._cores.expand(self._cores.regression.bias)

    @property
    def ridge(self) -> float:
        """The pull toward the bias. For Dirichlet rows, a learned one is their concentration."""
        return self._cores.regression.ridge

    @property
    def strangers(self) -> list[TaskId]:
        """The tasks whose transitions the bias predicts so badly that they learn alone."""
        tasks = zip(self._index.ids, self._cores.regression.tasks, strict=True)
        return [task for task, sums in tasks if sums.stranger]

    def freeze(self) -> None:
        """End meta-training: hold the bias and ridge, while each task goes on learning."""
        for regression in self._regressions():
            if not regression.frozen:
                regression.refit()
                regression.frozen = True

    def unfreeze(self) -> None:
        """Learn the bias and ridge again, from every episode so far."""
        for regression in self._regressions():
            regression.frozen = False
            regression.refit()

    def core(self, task: TaskId) -> Floats:
        """The estimate of the core of `task`, (d, d')."""
        return self._cores.expand(self._cores.regression.fit(self._row(task)).weights)

    def gram(self, task: TaskId) -> Floats:
        """The sum of phi phi' in `task`: (d, d), or its diagonal for one-hot features."""
        return self._cores.regression.sums(self._row(task)).gram.copy()

    def q_values(self, task: TaskId) -> Floats:
        """The optimistic action values (H, S, A) that the next plan for `task` will follow."""
        return self._backup(self._row(task), np.zeros((self.horizon, self.n_states)))[0]

    def confidence_set(self, task: TaskId) -> CoreEllipsoid:
        """The ellipsoid that holds the true core of `task` with probability 1 - delta."""
        if self._ellipsoids is None:
            raise InputError('only radius="theory" has a confidence set')
        return self._ellipsoids.region(self._row(task))

    def _backup(self, row: int, draws: Floats) -> tuple[Floats, Ints]:
        if self._ellipsoids is not None:
            return self._ellipsoids.back_up(row, self._rewards, self._barriers, draws)
        radius = CALIBRATED_RADIUS if isinstance(self._radius, str) else self._radius
        core, rewards = self._cores.estimate(row), self._optimistic_rewards(row)
        return calibrated_backup(core, rewards, radius, self._can_end, draws)

    def _row(self, task: TaskId) -> int:
        ids, single = task_ids(task)
        if not single:
            raise InputError("task must be one id, a string or an integer")
        return int(self._index.find(ids)[0])

    def _regressions(self) -> list[BiasedRidge]:
        learned = [self._rewards.regression] if isinstance(self._rewards, LearnedRewards) else []
        return [self._cores.regression, *learned]

    def _settings(self) -> Tree:
        regression, rule = self._cores.regression, self._cores.rule
        ridge: Tree = {"ridge": "learned" if regression.learned else regression.ridge}
        if rule is not None:
            ridge = {"ridge": "theory", "episodes": rule.steps // self.horizon}
            ridge |= {"task_variance": rule.variance, "mean_core": rule.mean_core}
        return {
            **super()._settings(),
            **self._given,
            "shape": self._rewards.shape,
            "design": self._cores.design.snapshot(),
            "bias": regression.estimator or self.bias,
            "radius": self._radius,
            **ridge,
        }

    @classmethod
    def _from_settings(cls, settings: Tree) -> Self:
        options = dict(settings)
        design, shape = options.pop("design"), tuple(options.pop("shape"))
        tabular = np.array_equal(design.get("index", ()), np.arange(design.get("size", 1)))
        features = shape if tabular else matrix_of(design).reshape(*shape, -1)
        agent = cls.__new__(cls)
        BUCMatrixRL.__init__(agent, features, **options)
        return agent


class UCMatrixRL(BUCMatrixRL):
    """Each task learns alone: `BUCMatrixRL` with a bias of zero (eq 6).

    Args:
        features, rewards, horizon, next_features, seed: As in `BUCMatrixRL`.
        radius, episodes, delta, reward_features, reward_range, available: As in `BUCMatrixRL`.
        ridge: The pull of the core toward zero. By default the largest |phi|^2.
        core_norm: A bound on |M|_F, for the theory's radius.
    """

    def __init__(
        self,
        features: ArrayLike,
        rewards: ArrayLike | None,
        horizon: int,
        next_features: ArrayLike | None = None,
        seed: int | None = 0,
        *,
        radius: Literal["calibrated", "theory"] | float = "calibrated",
        ridge: float | None = None,
        episodes: int | None = None,
        delta: float | None = None,
        core_norm: float | None = None,
        reward_features: ArrayLike | None = None,
        reward_range: tuple[float, float] | None = None,
        available: Mask = None,
    ) -> None:
        super().__init__(
            features,
            rewards,
            horizon,
            next_features,
            np.zeros(_checked_features(features, next_features)[3]),
            seed,
            radius=radius,
            ridge="learned" if ridge is None else positive("ridge", ridge),
            episodes=episodes,
            delta=delta,
            bias_distance=None if core_norm is None else number("core_norm", core_norm),
            reward_features=reward_features,
            reward_range=reward_range,
            available=available,
        )


def _word_or_number(name: str, value: object, words: tuple[str, str]) -> str | float:
    if not isinstance(value, str):
        return number(name, value)
    if value not in words:
        raise InputError(f'{name} must be "{words[0]}", "{words[1]}" or a number, not {value!r}')
    return value


def _checked_features(
    features: Any, next_features: ArrayLike | None
) -> tuple[tuple[int, int], Design, Floats | None, tuple[int, int]]:
    """(S, A), the design of phi, psi unless it is one-hot, and the shape of a core."""
    sizes = isinstance(features, tuple | list) and len(features) == 2 and np.ndim(features[0]) == 0
    if sizes:
        n_states, n_actions = (whole("each size in features", size) for size in features)
        check_size("a core for this many states", n_states**2 * n_actions)
        features = np.ones((n_states, n_actions, 1))
    phi, psi = checked_features(features, next_features)
    design = tabular_design(phi.size) if sizes else design_of(phi)
    outputs = len(phi) if psi is None else psi.shape[1]
    return (len(phi), phi.shape[1]), design, psi, (design.size, outputs)


def _checked_ridge(
    ridge: object, steps: int | None, task_variance: float | None, mean_core: Floats | None
) -> float | TheoryRidge | None:
    """The ridge, or None if it is to be learned."""
    word = _word_or_number("ridge", ridge, ("learned", "theory"))
    if word != "theory":
        if mean_core is not None:
            raise InputError('mean_core is used only by ridge="theory"')
        return None if word == "learned" else positive("ridge", ridge)
    if steps is None or task_variance is None:
        raise InputError('ridge="theory" is 1 / (T Var), so it needs episodes and task_variance')
    return TheoryRidge(steps, positive("task_variance", task_variance), mean_core)


def _checked_bias(bias: ArrayLike, shape: tuple[int, int]) -> Floats | str:
    if isinstance(bias, str) and bias not in ("average", "ridge"):
        raise InputError(f'bias must be "average", "ridge" or a matrix, not {bias!r}')
    return bias if isinstance(bias, str) else _checked_core("bias", bias, shape)


def _checked_core(name: str, core: ArrayLike, shape: tuple[int, int]) -> Floats:
    if (matrix := finite(name, core)).shape != shape:
        raise InputError(f"{name} must be a matrix of shape {shape}, not {matrix.shape}")
    return matrix.copy()


def _checked_reward_features(features: ArrayLike | None, shape: tuple[int, int]) -> Floats | None:
    if features is None:
        return None
    table = finite("reward_features", features)
    if table.shape[:-1] != shape or not table.any():
        raise InputError(
            f"reward_features must be {shape} and then an axis of features, and not all zero"
        )
    return table.copy()
