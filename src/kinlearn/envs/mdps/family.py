"""A family of finite MDPs with a known truth: its episodes, and the exact regret of a policy."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinlearn.envs.mdps import checks, dynamics
from kinlearn.inputs import MAX_HORIZON, Floats, InputError, Ints, check_size, finite, number, whole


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
        rewards: Expected rewards: a number, (S, A), (M, S, A) or (M, H, S, A).
        horizon: Steps in an episode.
        start: The first state, or its distribution: (S,) or (M, S).
        features: phi, (S, A, d). One-hot if left out.
        next_features: psi, (S, d'). One-hot if left out.
        noise_std: The standard deviation of Gaussian noise on rewards.
        pay: A number or (H,). If given, a reward is `pay` with probability r / `pay`, else 0.
        mean: The mean transitions of the distribution that the tasks were drawn from, shaped as
            one task's. By default the average over these tasks.
        available: (S, A), True for the actions that a state offers. The transitions and rewards
            of the others are ignored, and a policy that can come to take one is refused.
        transition_rewards: A reward that depends on the next state, and is added to `rewards`:
            (S, A, S), (M, S, A, S) or (M, H, S, A, S).
        realised: Whether `play` pays the transition reward of the state that was reached, and
            not its mean over next states. Regret is expected regret either way.

    The attributes `transitions` (M, 1 or H, S, A, S), `rewards` (M, 1 or H, S, A), `start` (M, S)
    and `available` are read-only copies. `rewards` includes the expected transition rewards.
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
        available: ArrayLike | None = None,
        transition_rewards: ArrayLike | None = None,
        realised: bool = False,
    ) -> None:
        self.horizon = whole("horizon", horizon, high=MAX_HORIZON)
        table = checks.transition_table(transitions, horizon)
        self.n_tasks, self.n_states, self.n_actions = len(table), *table.shape[-3:-1]
        pair = self.n_states, self.n_actions
        self.available = checks.mask(available, pair)
        self.transitions = checks.transitions(table, self.available)
        self.start = checks.start(start, self.n_tasks, self.n_states)

        self._action_rewards = checks.rewards("rewards", rewards, self.n_tasks, horizon, pair)
        self._transition_rewards = None
        self.rewards = self._action_rewards.copy()
        if transition_rewards is not None:
            self._transition_rewards = checks.rewards(
                "transition_rewards", transition_rewards, self.n_tasks, horizon, table.shape[-3:]
            )
            self.rewards = self.rewards + np.vecdot(self.transitions, self._transition_rewards)
        self.realised = bool(realised)
        if realised and pay is not None:
            raise InputError("pay and realised each say how rewards are drawn; give only one")
        self.noise_std = number("noise_std", noise_std)
        self.pay = None if pay is None else checks.pay(pay, self._offered(self.rewards), horizon)

        self._features = checks.feature_map("features", features, pair)
        self.next_features = checks.feature_map("next_features", next_features, pair[:1])
        self._mean = None if mean is None else self._checked_mean(mean)
        for array in (self.transitions, self.rewards, self.start, self.available):
            if array is not None:
                array.flags.writeable = False
        # A reward of -inf keeps an unavailable action from being optimal, and shows who took one.
        self._model = dynamics.compress(self.transitions, self._offered(self.rewards, -np.inf))
        self._start_sums = np.cumsum(self.start, axis=1)

    def __repr__(self) -> str:
        sizes = self.n_tasks, self.n_states, self.n_actions, self.horizon
        return "{:,} MDPs with {:,} states, {:,} actions and {:,} steps".format(*sizes)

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
        same = np.isclose(self.rewards, first, rtol=1e-12, atol=1e-12)
        return first if self._offered(same, True).all() else None

    def mean_task(self) -> MDPFamily:
        """A family of one task, with the mean transitions, expected rewards and start."""
        return MDPFamily(
            self.transitions.mean(axis=0, keepdims=True) if self._mean is None else self._mean,
            self.rewards.mean(axis=0, keepdims=True),
            self.horizon,
            start=self.start.mean(axis=0),
            features=self._features,
            next_features=self.next_features,
            noise_std=self.noise_std,
            pay=self.pay,
            available=self.available,
        )

    def cores(self) -> Floats:
        """Each task's smallest core M with P = phi' M psi, as (M, d, d')."""
        if self.transitions.shape[1] > 1:
            raise InputError("transitions that depend on the step have no single core")
        table = self.transitions.reshape(self.n_tasks, -1, self.n_states)
        cores = rebuilt = table
        if self._features is not None:
            phi = self._features.reshape(table.shape[1], -1)
            if self.available is not None:
                phi, table = phi[self.available.ravel()], table[:, self.available.ravel()]
            cores = np.linalg.pinv(phi) @ table
            rebuilt = phi @ cores
        if self.next_features is not None:
            inverse = np.linalg.pinv(self.next_features).T
            cores, rebuilt = cores @ inverse, rebuilt @ inverse @ self.next_features.T
        if rebuilt is not table and np.abs(rebuilt - table).max() > checks.TOLERANCE:
            raise InputError("the transitions are not linear in features and next_features")
        return cores

    def optimal_q(self, task: int) -> Floats:
        """The optimal action values of `task`, (H, S, A), with -inf for an unavailable action."""
        task = whole("task", task, 0, self.n_tasks - 1)
        return dynamics.optimal_q(*self._model, task, self.horizon)

    def start_states(self, tasks: ArrayLike, rng: np.random.Generator) -> Ints:
        """A first state for each of `tasks`, drawn from `rng`."""
        sums = self._start_sums[_indices("tasks", tasks, self.n_tasks)]
        return np.asarray((sums <= rng.random((len(sums), 1)) * sums[:, -1:]).sum(axis=1))

    def play(
        self, policy: Policy, tasks: ArrayLike, start_states: ArrayLike, rng: np.random.Generator
    ) -> Rollout:
        """One episode of `policy` in each of `tasks`, from its entry of `start_states`.

        What is drawn from `rng` is the same for any policy.
        """
        rows, starts, table = self._tabulate(policy, tasks, start_states)
        regret, shape = self._regret(rows, starts, table), (len(rows), self.horizon)
        states, actions, rewards = dynamics.walk(
            *self._model, rows, starts, table, rng.random(shape)
        )
        if self.realised:
            rewards = self._realised_rewards(rows, states, actions, rng)
        if self.pay is not None:
            rewards = self.pay * (rng.random(shape) * self.pay < rewards)
        if self.noise_std:
            rewards += rng.normal(0.0, self.noise_std, shape)
        return Rollout(states, actions, rewards, regret)

    def regret(self, policy: Policy, tasks: ArrayLike, start_states: ArrayLike) -> Floats:
        """For each of `tasks`, the optimal value of its entry of `start_states` less `policy`'s.

        Both are exact, by dynamic programming.
        """
        return self._regret(*self._tabulate(policy, tasks, start_states))

    def _regret(self, rows: Ints, starts: Ints, table: Ints) -> Floats:
        values = dynamics.policy_values(*self._model, rows, starts, table)
        if np.isinf(values).any():
            raise InputError(
                f"the policy of task {rows[np.isinf(values).argmax()]} takes an action that is not "
                "available; make the agent with available=family.available"
            )
        return np.maximum(self.optimal_values[rows, starts] - values, 0.0)

    def _realised_rewards(
        self, rows: Ints, states: Ints, actions: Ints, rng: np.random.Generator
    ) -> Floats:
        def along(table: Floats, *following: Ints) -> Floats:
            steps = np.arange(self.horizon) % table.shape[1]
            return np.asarray(table[rows[:, None], steps, states[:, :-1], actions, *following])

        if self._transition_rewards is None:
            return along(self._action_rewards)
        return along(self._action_rewards) + along(self._transition_rewards, states[:, 1:])

    def _offered(self, table: NDArray[Any], otherwise: float = 0.0) -> NDArray[Any]:
        """`table` (..., S, A), with `otherwise` for the actions that are not available."""
        return table if self.available is None else np.where(self.available, table, otherwise)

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

    def _checked_mean(self, mean: ArrayLike) -> Floats:
        table = checks.transition_table(finite("mean", mean)[None], self.horizon)
        if table.size != self.transitions[0].size or table.shape[-1] != self.n_states:
            raise InputError("mean must have the shape of one task's transitions")
        return checks.transitions(table, self.available)


def _indices(name: str, values: ArrayLike, limit: int) -> Ints:
    array = np.atleast_1d(values)
    if array.ndim == 1 and array.dtype.kind in "iu":
        indices = np.ascontiguousarray(array, dtype=np.int64)
        if dynamics.within(indices, limit):
            return indices
    raise InputError(f"{name} must be a list of whole numbers from 0 to {limit - 1}")
