"""UC-MatrixRL, and BUC-MatrixRL from Müller and Pacchiano.

The paper is "Meta Learning MDPs with Linear Transition Models"; equation numbers are its own.
"""

import math
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import Floats, InputError, Ints, TaskId, finite, number, positive, whole
from kinlearn.rl.matrix.backups import calibrated_backup, ellipsoid_backup
from kinlearn.rl.matrix.biased_ridge import BiasedRidge
from kinlearn.rl.matrix.designs import design_of, matrix_of
from kinlearn.rl.matrix.model_based import ModelBasedLearner
from kinlearn.rl.matrix.rewards import RewardModel
from kinlearn.rl.matrix.transition_model import CoreModel
from kinlearn.storage.saveable import Tree
from kinlearn.theory.buc_confidence import CoreEllipsoid, Regularity, checked_features, regularity

CALIBRATED_RADIUS = 0.4


class BUCMatrixRL(ModelBasedLearner):
    """Optimistic planning in MDPs with P(s' | s, a) = phi(s, a)' M psi(s'), a core M for each task.

    A task's core is estimated by ridge regression toward a bias W (eq 9), so that a new task
    starts from what the others have taught. Tasks may come in turn (Algorithm 2) or together.

    Args:
        features: phi, (S, A, d).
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
        delta: The chance that the ellipsoid ever misses a task's core: 1 / T, or else 0.05.
        bias_distance: A bound on |M - W|_F for the ellipsoid. By default sqrt(C_M d) + |W|_F.
        reward_features: (S, A, k), in which unknown rewards are linear. One-hot if left out.
        reward_range: Bounds on unknown rewards. The theory's radius needs them.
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
        delta: float | None = None,
        bias_distance: float | None = None,
        reward_features: ArrayLike | None = None,
        reward_range: tuple[float, float] | None = None,
    ) -> None:
        phi, self._psi = checked_features(features, next_features)
        n_states, n_actions, size = phi.shape
        design = design_of(phi.reshape(-1, size))
        outputs = n_states if self._psi is None else self._psi.shape[1]
        start = _checked_bias(bias, (size, outputs))
        self._estimator = start if isinstance(start, str) else None
        self._theory = isinstance(radius, str) and radius == "theory"
        self._reward_features = _checked_reward_features(reward_features, (n_states, n_actions))
        super().__init__(
            (n_states, n_actions),
            rewards,
            horizon,
            seed,
            reward_range=reward_range,
            reward_design=None
            if self._reward_features is None
            else design_of(self._reward_features.reshape(n_states * n_actions, -1)),
            reward_estimator=None if self._theory else self._estimator,
        )

        steps = None if episodes is None else whole("episodes", episodes) * self.horizon
        self._radius = _word_or_number("radius", radius, ("calibrated", "theory"))
        if delta is None:
            delta = 0.05 if steps is None else 1 / steps
        self._delta = number("delta", delta, high=1, above=True)
        self._distance = None if bias_distance is None else number("bias_distance", bias_distance)
        if self._theory:
            if rewards is None and reward_range is None:
                raise InputError('radius="theory" with unknown rewards needs reward_range')
            self._regularity = regularity(phi, self._psi)
            if self._reward_features is not None:
                self._reward_regularity = regularity(self._reward_features)

        strength = _checked_ridge(ridge, steps, task_variance)
        if strength is None and (self._theory or not (isinstance(start, str) or start.any())):
            strength = design.scale
        self._cores = CoreModel(design, n_states, self._psi, start, strength)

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
        """The estimate of the task's core, (d, d')."""
        return self._cores.expand(self._cores.regression.fit(self._row(task)).weights)

    def gram(self, task: TaskId) -> Floats:
        """The task's sum of phi phi': (d, d), or its diagonal for one-hot features."""
        return self._cores.regression.sums(self._row(task)).gram.copy()

    def q_values(self, task: TaskId) -> Floats:
        """The optimistic action values (H, S, A) that the task's next plan will follow."""
        return self._backup(self._row(task), np.zeros((self.horizon, self.n_states)))[0]

    def confidence_set(self, task: TaskId) -> CoreEllipsoid:
        """The ellipsoid that holds the task's true core with probability 1 - delta."""
        if not self._theory:
            raise InputError('only radius="theory" has a confidence set')
        row = self._row(task)
        gram = self._cores.regression.sums(row).gram + self.ridge * self._cores.design.identity
        return CoreEllipsoid(self.core(task), gram, self._ellipsoid_radius(row))

    def _plan(self, row: int, draws: Floats) -> Ints:
        return self._backup(row, draws)[1]

    def _backup(self, row: int, draws: Floats) -> tuple[Floats, Ints]:
        weights, covariance, novelty = self._cores.regression.fit(row)
        model, widths = self._cores.arrays(weights), self._cores.design.widths(covariance)
        if not self._theory:
            radius = CALIBRATED_RADIUS if isinstance(self._radius, str) else self._radius
            rewards = self._optimistic_rewards(row)
            unseen = widths if novelty is covariance else self._cores.design.widths(novelty)
            return calibrated_backup(model, rewards, widths, unseen, radius, self._can_end, draws)
        rewards = self._proved_rewards(row)
        # Zero is in the range because the episode may end.
        bounds = min(float(rewards.min()), 0.0), max(float(rewards.max()), 0.0)
        return ellipsoid_backup(model, rewards, widths, self._ellipsoid_radius(row), bounds, draws)

    def _ellipsoid_radius(self, row: int) -> float:
        regression, distance = self._cores.regression, self._distance
        if distance is None:
            distance = self._regularity.core_norm + float(np.linalg.norm(regression.bias))
        return self._regularity.radius(
            regression.sums(row).count, self.ridge, self._delta, distance
        )

    def _proved_rewards(self, row: int) -> Floats:
        """Upper confidence bounds: eq 10 for one output, in units of half the rewards' range."""
        model = self._rewards
        if not isinstance(model, RewardModel):
            return model
        regression, size = model.regression, model.regression.design.size
        norm = (
            math.sqrt(size) if self._reward_features is None else self._reward_regularity.core_norm
        )
        constants = Regularity(size, 1, regression.design.scale, 1.0, 1.0, norm**2 / size)
        radius = constants.radius(regression.sums(row).count, regression.ridge, self._delta, norm)
        means, widths, _ = model.estimate(row)
        upper = means + radius * widths * (model.high - model.low) / 2
        return np.minimum(upper, model.high).reshape(self._shape)

    def _add(self, row: int, pairs: Ints, following: Ints) -> None:
        self._cores.add(row, pairs, following)

    def _regressions(self) -> list[BiasedRidge]:
        models = (self._cores, self._rewards)
        return [model.regression for model in models if not isinstance(model, np.ndarray)]

    def _floats_per_task(self) -> int:
        return self._cores.columns.size + self._cores.design.identity.size

    def _settings(self) -> Tree:
        regression = self._cores.regression
        return {
            "shape": self._shape,
            "design": self._cores.design.snapshot(),
            "next_features": self._psi,
            "bias": self._estimator or self.bias,
            "radius": self._radius,
            "ridge": "learned" if regression.learned else regression.ridge,
            "delta": self._delta,
            "bias_distance": self._distance,
            "reward_features": self._reward_features,
        }

    @classmethod
    def _from_settings(cls, settings: Tree) -> Self:
        options = dict(settings)
        features = matrix_of(options.pop("design")).reshape(*options.pop("shape"), -1)
        learner = cls.__new__(cls)
        BUCMatrixRL.__init__(learner, features, **options)
        return learner

    def _transitions(self) -> Tree:
        return self._cores.snapshot()

    def _restore_transitions(self, snapshot: Tree) -> None:
        self._cores.restore(snapshot)


class UCMatrixRL(BUCMatrixRL):
    """Each task learns alone: `BUCMatrixRL` with a bias of zero (eq 6), whose arguments these are.

    `ridge` is by default the largest |phi|^2, and `core_norm` is a bound on |M|_F.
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
    ) -> None:
        phi, psi = checked_features(features, next_features)
        super().__init__(
            phi,
            rewards,
            horizon,
            psi,
            np.zeros((phi.shape[2], len(phi) if psi is None else psi.shape[1])),
            seed,
            radius=radius,
            ridge="learned" if ridge is None else positive("ridge", ridge),
            episodes=episodes,
            delta=delta,
            bias_distance=None if core_norm is None else number("core_norm", core_norm),
            reward_features=reward_features,
            reward_range=reward_range,
        )


def _word_or_number(name: str, value: object, words: tuple[str, str]) -> str | float:
    if not isinstance(value, str):
        return number(name, value)
    if value not in words:
        raise InputError(f'{name} must be "{words[0]}", "{words[1]}" or a number, not {value!r}')
    return value


def _checked_ridge(ridge: object, steps: int | None, task_variance: float | None) -> float | None:
    """The ridge, or None if it is to be learned."""
    if not isinstance(ridge, str):
        return positive("ridge", ridge)
    if _word_or_number("ridge", ridge, ("learned", "theory")) == "learned":
        return None
    if steps is None or task_variance is None:
        raise InputError('ridge="theory" is 1 / (T Var), so it needs episodes and task_variance')
    return 1 / (steps * positive("task_variance", task_variance))


def _checked_bias(bias: object, shape: tuple[int, int]) -> Floats | str:
    start = bias if isinstance(bias, str) else finite("bias", bias)
    if start in ("average", "ridge") if isinstance(start, str) else start.shape == shape:
        return start
    found = repr(start) if isinstance(start, str) else f"of shape {start.shape}"
    raise InputError(f'bias must be "average", "ridge" or a matrix of shape {shape}, not {found}')


def _checked_reward_features(features: ArrayLike | None, shape: tuple[int, int]) -> Floats | None:
    if features is None:
        return None
    table = finite("reward_features", features)
    if table.shape[:-1] != shape or not table.any():
        raise InputError(
            f"reward_features must be {shape} and then an axis of features, and not all zero"
        )
    return table.copy()
