"""A family of finite MDPs with a known truth: its episodes, and the exact regret of a policy."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.envs.mdps import dynamics
from kinlearn.inputs import MAX_HORIZON, Floats, InputError, Ints, check_size, finite, number, whole

_TOLERANCE = 1e-6  # wide enough for rows that were normalised in float32


class Policy(Protocol):
    """What `plan` returns. The same question must get the same answer."""

    def act(self, step: int, tasks: Ints, states: Ints, /) -> ArrayLike: ...


class Rollout(NamedTuple):
    """One episode in each of n tasks. The first three fields are what `learn` takes."""

    states: Ints  # (n, H + 1)
    actions: Ints  # (n, H)
    rewards: Floats  # (n, H)
    regret: Floats  # (n,): the optimal value of the first state, less the policy's


class MDPFamily:
    """M tasks, numbered from 0, that share S states, A actions and a horizon H.

    Args:
        transitions: (M, S, A, S), or (M, H, S, A, S) if they depend on the step.
        rewards: Expected rewards: (S, A), (M, S, A) or (M, H, S, A).
        horizon: Steps in an episode.
        start: The first state, or its distribution: (S,) or (M, S).
        features: phi, (S, A, d). One-hot if left out.
        next_features: psi, (S, d'). One-hot if left out.
        noise_std: The standard deviation of Gaussian noise on rewards.
        pay: A number or (H,). If given, a reward is `pay` with probability r / `pay`, else 0.
        mean: The mean transitions of the distribution that the tasks were drawn from, shaped as
            one task's. By default the average over these tasks.

    The attributes `transitions` (M, 1 or H, S, A, S), `rewards` (M, 1 or H, S, A) and `start`
    (M, S) are read-only copies.
    """

    def __init__(
        self,
        transitions: ArrayLike,
        rewards: ArrayLike,
        horizon: int,
        *,
        start: ArrayLike = 0,
        features: ArrayLike | None = None,
        next_features: ArrayLike | None = None,
        noise_std: float = 0.0,
        pay: ArrayLike | None = None,
        mean: ArrayLike | None = None,
    ) -> None:
        self.horizon = whole("horizon", horizon, high=MAX_HORIZON)
        self.transitions = self._checked_transitions(transitions)
        self.n_tasks, _, self.n_states, self.n_actions, _ = self.transitions.shape
        self.rewards = self._checked_rewards(rewards)
        self.start = self._checked_start(start)
        self.noise_std = number("noise_std", noise_std)
        self.pay = None if pay is None else self._checked_pay(pay)
        self._features = _feature_map("features", features, (self.n_states, self.n_actions))
        self.next_features = _feature_map("next_features", next_features, (self.n_states,))
        self._mean = None if mean is None else self._checked_transitions([finite("mean", mean)])
        if self._mean is not None and self._mean.shape[1:] != self.transitions.shape[1:]:
            raise InputError("mean must have the shape of one task's transitions")
        for array in (self.transitions, self.rewards, self.start):
            array.flags.writeable = False
        self._model = dynamics.compress(self.transitions, self.rewards)
        self._start_sums = np.cumsum(self.start, axis=1)

    @cached_property
    def features(self) -> Floats:
        """phi, (S, A, d)."""
        if self._features is not None:
            return self._features
        pairs = self.n_states * self.n_actions
        check_size("one-hot features", pairs**2)
        return np.eye(pairs).reshape(self.n_states, self.n_actions, pairs)

    @cached_property
    def optimal_values(self) -> Floats:
        """The best expected return from each first state, (M, S)."""
        return np.array([self.optimal_q(task)[0].max(axis=1) for task in range(self.n_tasks)])

    @property
    def shared_rewards(self) -> Floats | None:
        """The (S, A) expected rewards, if every task and step has the same."""
        first: Floats = self.rewards[0, 0]
        return first if np.allclose(self.rewards, first, rtol=1e-12, atol=1e-12) else None

    def mean_task(self) -> "MDPFamily":
        """A family of one task, with the mean transitions, rewards and start."""
        return MDPFamily(
            self.transitions.mean(axis=0, keepdims=True) if self._mean is None else self._mean,
            self.rewards.mean(axis=0, keepdims=True),
            self.horizon,
            start=self.start.mean(axis=0),
            features=self._features,
            next_features=self.next_features,
            noise_std=self.noise_std,
            pay=self.pay,
        )

    def cores(self) -> Floats:
        """Each task's smallest core M with P = phi' M psi, as (M, d, d')."""
        if self.transitions.shape[1] > 1:
            raise InputError("transitions that depend on the step have no single core")
        table = self.transitions.reshape(self.n_tasks, -1, self.n_states)
        cores = rebuilt = table
        if self._features is not None:
            phi = self._features.reshape(table.shape[1], -1)
            cores = np.linalg.pinv(phi) @ cores
            rebuilt = phi @ cores
        if self.next_features is not None:
            inverse = np.linalg.pinv(self.next_features).T
            cores, rebuilt = cores @ inverse, rebuilt @ inverse @ self.next_features.T
        if rebuilt is not table and np.abs(rebuilt - table).max() > _TOLERANCE:
            raise InputError("the transitions are not linear in features and next_features")
        return cores

    def optimal_q(self, task: int) -> Floats:
        """One task's optimal action values, (H, S, A)."""
        task = whole("task", task, 0, self.n_tasks - 1)
        return dynamics.optimal_q(*self._model, task, self.horizon)

    def start_states(self, tasks: ArrayLike, rng: np.random.Generator) -> Ints:
        """A first state for each of `tasks`."""
        sums = self._start_sums[_indices("tasks", tasks, self.n_tasks)]
        return np.asarray((sums <= rng.random((len(sums), 1)) * sums[:, -1:]).sum(axis=1))

    def play(
        self, policy: Policy, tasks: ArrayLike, start_states: ArrayLike, rng: np.random.Generator
    ) -> Rollout:
        """One episode in each of `tasks`. What is drawn from `rng` is the same for any policy."""
        rows, starts, table = self._tabulate(policy, tasks, start_states)
        shape = (len(rows), self.horizon)
        states, actions, rewards = dynamics.walk(
            *self._model, rows, starts, table, rng.random(shape)
        )
        if self.pay is not None:
            rewards = self.pay * (rng.random(shape) * self.pay < rewards)
        if self.noise_std:
            rewards += rng.normal(0.0, self.noise_std, shape)
        return Rollout(states, actions, rewards, self._regret(rows, starts, table))

    def regret(self, policy: Policy, tasks: ArrayLike, start_states: ArrayLike) -> Floats:
        """The optimal value of each first state less the policy's, by dynamic programming."""
        return self._regret(*self._tabulate(policy, tasks, start_states))

    def _regret(self, rows: Ints, starts: Ints, table: Ints) -> Floats:
        values = dynamics.policy_values(*self._model, rows, starts, table)
        return np.maximum(self.optimal_values[rows, starts] - values, 0.0)

    def _tabulate(
        self, policy: Policy, tasks: ArrayLike, start_states: ArrayLike
    ) -> tuple[Ints, Ints, Ints]:
        """The tasks, their first states and the policy's action everywhere, (H, n, S)."""
        rows = _indices("tasks", tasks, self.n_tasks)
        starts = _indices("start_states", start_states, self.n_states)
        if len(starts) != len(rows):
            raise InputError(f"start_states holds {len(starts)} states for {len(rows)} tasks")
        owners, states = np.divmod(np.arange(len(rows) * self.n_states), self.n_states)
        owners = rows[owners]
        answers = np.array([policy.act(step, owners, states) for step in range(self.horizon)])
        if answers.shape != (self.horizon, len(states)):
            raise InputError("the policy must give one action for each state that it is asked")
        table = _indices("the policy's actions", answers.ravel(), self.n_actions)
        return rows, starts, table.reshape(self.horizon, len(rows), self.n_states)

    def _checked_transitions(self, transitions: ArrayLike) -> Floats:
        table = finite("transitions", transitions)
        steps = table.shape[1] if table.ndim == 5 else 1
        fits = table.ndim in (4, 5) and table.shape[-1] == table.shape[-3]
        if not (fits and table.size and steps in (1, self.horizon)):
            raise InputError(
                "transitions must be (tasks, S, A, S) or (tasks, horizon, S, A, S), "
                f"not {table.shape}"
            )
        return _distributions("transitions", table).reshape(len(table), steps, *table.shape[-3:])

    def _checked_rewards(self, rewards: ArrayLike) -> Floats:
        table = finite("rewards", rewards)
        tasks, pair = self.n_tasks, (self.n_states, self.n_actions)
        shapes = [pair, (tasks, *pair), (tasks, self.horizon, *pair)]
        if table.shape not in [*shapes, (tasks, 1, *pair)]:
            raise InputError(f"rewards must have one of the shapes {shapes}, not {table.shape}")
        if table.ndim < 4:
            table = np.broadcast_to(table, (tasks, *pair))[:, None]
        return table.copy()

    def _checked_start(self, start: ArrayLike) -> Floats:
        shape = (self.n_tasks, self.n_states)
        table = finite("start", start)
        if table.ndim == 0:
            state = whole("start", np.asarray(start).item(), 0, self.n_states - 1)
            table = (np.arange(self.n_states) == state).astype(np.float64)
        if table.shape not in (shape, shape[1:]):
            raise InputError(f"start must be a state, {shape[1:]} or {shape}, not {table.shape}")
        return np.broadcast_to(_distributions("start", table), shape).copy()

    def _checked_pay(self, pay: ArrayLike) -> Floats:
        amounts = finite("pay", pay)
        if amounts.shape not in ((), (self.horizon,)):
            raise InputError(f"pay must be a number or ({self.horizon},), not {amounts.shape}")
        amounts = np.broadcast_to(amounts, self.horizon).copy()
        if self.rewards.min() < 0 or (self.rewards > amounts[:, None, None] + 1e-12).any():
            raise InputError("with pay given, rewards must lie between 0 and that step's pay")
        return amounts


def _distributions(name: str, table: Floats) -> Floats:
    """A copy of `table` whose last axis sums to exactly 1."""
    sums = table.sum(axis=-1, keepdims=True)
    wrong = (np.abs(sums[..., 0] - 1) > _TOLERANCE) | (table.min(axis=-1) < -1e-12)
    if wrong.any():
        place = np.argwhere(wrong)[0].tolist()
        row = table[tuple(place)]
        raise InputError(
            f"{name}{place or ''} must be probabilities that sum to 1, "
            f"but they sum to {row.sum():g} and the least is {row.min():g}"
        )
    result: Floats = table / sums
    return np.maximum(result, 0.0, out=result)


def _feature_map(name: str, values: ArrayLike | None, shape: tuple[int, ...]) -> Floats | None:
    if values is None:
        return None
    table = finite(name, values)
    if table.shape[:-1] != shape or not table.size:
        raise InputError(f"{name} must be {shape} and then an axis of features, not {table.shape}")
    return table.copy()


def _indices(name: str, values: ArrayLike, limit: int) -> Ints:
    array = np.atleast_1d(values)
    if array.ndim == 1 and array.dtype.kind in "iu":
        indices = np.ascontiguousarray(array, dtype=np.int64)
        if dynamics.within(indices, limit):
            return indices
    raise InputError(f"{name} must be a list of whole numbers from 0 to {limit - 1}")
