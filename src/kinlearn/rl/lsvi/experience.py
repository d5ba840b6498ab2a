"""What value iteration needs of the tasks' episodes.

At each step a task regresses y = r + V(next state) on x = [1, phi]. V changes with every plan, so
the sums are kept apart by *site*, a state that a transition may lead to. With finite states each
task has a site for each state, and nothing grows. With continuous ones each episode is a new site,
which stands for the state that the episode was in at each step.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from kinlearn.inputs import Bools, Floats, Ints, check_size
from kinlearn.kernels.growing import grown
from kinlearn.kernels.jit import kernel
from kinlearn.linear.moments import Moments


class Selection(NamedTuple):
    """n tasks, and their sites in one list: task i has `sites[bounds[i] : bounds[i + 1]]`."""

    rows: Ints
    bounds: Ints
    sites: Ints


class Choices(NamedTuple):
    """What there is to choose from in some states."""

    inputs: Floats  # x for each action, (..., A, D)
    barriers: Floats  # minus infinity for an action that is not available, and else 0, (..., A)


class Batch(NamedTuple):
    """n episodes, as they were added."""

    rows: Ints
    sites: Ints  # (n, H + 1)
    actions: Ints  # (n, H)
    rewards: Floats  # (n, H)
    spans: Ints  # (n, 2): the steps taken, and those of them that led to a state with a value


class Sums(NamedTuple):
    """The sums of M tasks at N sites, with D = d + 1, and with spare room on their first axis."""

    gram: Floats  # sum x x', (M, H, D, D)
    paid: Floats  # sum r [x, r], (M, H, D + 1)
    flows: Floats  # sum [x, r] over each step's transitions into each site, (N, H, D + 1)
    inputs: Floats  # x for each action: (N, H, A, D), zero after the end; or (S, 1, A, D)
    barriers: Floats  # minus infinity for an action that is not available: (N, H, A) or (S, 1, A)


class Experience:
    """The `Sums` of all episodes so far. Row 0 stays empty, for unseen tasks."""

    def __init__(self, horizon: int, n_actions: int, size: int, table: Choices | None) -> None:
        """`table` is for every finite state, or None."""
        self.n_states = 0 if table is None else len(table.inputs)
        inputs, barriers = (
            np.zeros((0, horizon, n_actions, size)),
            np.zeros((0, horizon, n_actions)),
        )
        if table is not None:
            inputs, barriers = table.inputs[:, None], table.barriers[:, None]
        paid, flows = np.zeros((2, 0, horizon, size + 1))
        self.sums = Sums(np.zeros((0, horizon, size, size)), paid, flows, inputs, barriers)
        self.owners = np.zeros(0, np.int64)  # the row of each continuous site
        self.episodes, self.reward_range = 0, np.zeros(2)
        self._make_room(1, self.n_states)

    @property
    def n_sites(self) -> int:
        return self.n_rows * self.n_states or len(self.owners)

    @property
    def reward_span(self) -> float:
        """How far apart the rewards seen are; while all are alike, a guess."""
        low, high = self.reward_range.tolist()
        return float(high - low or abs(high) or 1.0)

    @property
    def noise_guess(self) -> tuple[float, float]:
        """A variance, and the rows it counts for. With it, equal targets cannot end exploration."""
        return (self.reward_span / 2) ** 2, 2.0

    def noise_variance(self, residual_squares: Floats, rows: Floats) -> Floats:
        variance, weight = self.noise_guess
        return np.asarray((np.maximum(residual_squares, 0) + weight * variance) / (rows + weight))

    def check_room(self, rows: int, episodes: int) -> None:
        """Refuse to grow to this many rows, and by this many episodes, if they would not fit."""
        (_, horizon, size, _), n_actions = self.sums.gram.shape, self.sums.inputs.shape[2]
        sites = rows * self.n_states or len(self.owners) + episodes
        each = size + n_actions * (1 if self.n_states else 1 + size)
        # An agent keeps as much again of its own for each task, and room to spare.
        floats = 2 * horizon * (2 * rows * size**2 + sites * each)
        check_size("these tasks, steps and features", floats)

    def add(
        self, rows: Ints, path: Ints | Choices, actions: Ints, rewards: Floats, spans: Ints
    ) -> Batch:
        """Add n episodes. `path` holds finite states, (n, H + 1), or else (n, H) choices."""
        n_rows = max(self.n_rows, int(rows.max()) + 1)
        if not isinstance(path, Choices):
            self._make_room(n_rows, n_rows * self.n_states)
            sites = path.astype(np.int64, copy=False) + self.n_states * rows[:, None]
        else:
            new = len(self.owners) + np.arange(len(rows))
            self._make_room(n_rows, new[-1] + 1)
            self.owners = np.append(self.owners, rows)
            self.sums.inputs[new], self.sums.barriers[new] = path
            sites = np.repeat(new[:, None], actions.shape[1] + 1, axis=1)
        if not self.episodes:
            self.reward_range[:] = rewards[0, 0]
        self.episodes += len(rows)
        batch = Batch(rows, sites, actions, rewards, spans)
        _accumulate(self.sums, batch, self.reward_range)
        return batch

    def select(self, rows: Ints) -> Selection:
        if self.n_states:
            sites = (self.n_states * rows[:, None] + np.arange(self.n_states)).ravel()
            return Selection(rows, np.arange(0, len(sites) + 1, self.n_states), sites)
        order = np.argsort(self.owners, kind="stable")
        edges = np.searchsorted(self.owners[order], np.arange(self.n_rows + 1))
        owned = [order[edges[row] : edges[row + 1]] for row in rows]
        bounds = np.cumsum([0, *map(len, owned)])
        return Selection(rows, bounds, np.concatenate([order[:0], *owned]))

    def moments(self, tasks: Selection, step: int, values: Floats) -> Moments:
        """Of x against y at `step`, where `values` holds the next step's V at the tasks' sites."""
        sums, gram = (
            _all_target_sums(self.sums, tasks, step, values),
            self.sums.gram[tasks.rows, step],
        )
        return Moments(gram, sums[:, :-1, None], sums[:, -1], gram[:, 0, 0])

    def feature_ranges(self) -> Floats:
        """How far each feature varies over all actions in the states known, played or not."""
        x = self.sums.inputs[: self.n_states or self.n_sites].reshape(-1, self.sums.inputs.shape[3])
        phi, reached = x[:, 1:], x[:, :1] > 0
        highest = phi.max(axis=0, where=reached, initial=-np.inf)
        ranges: Floats = highest - phi.min(axis=0, where=reached, initial=np.inf)
        return np.maximum(ranges, 0.0)

    def state_features(self) -> Bools:
        """Which features are alike for all the actions of each state known."""
        phi = self.sums.inputs[: self.n_states or self.n_sites, :, :, 1:]
        return np.asarray(np.all(phi == phi[:, :, :1], axis=(0, 1, 2)))

    def snapshot(self) -> dict[str, Any]:
        gram, paid, flows, inputs, barriers = self.sums
        return {
            "gram": gram[: self.n_rows],
            "paid": paid[: self.n_rows],
            "flows": flows[: self.n_sites],
            "inputs": None if self.n_states else inputs[: self.n_sites],
            "barriers": None if self.n_states else barriers[: self.n_sites],
            "owners": self.owners,
            "episodes": self.episodes,
            "reward_range": self.reward_range,
        }

    def restore(self, snapshot: dict[str, Any], n_rows: int) -> None:
        self.owners, self.episodes = np.array(snapshot["owners"], np.int64), snapshot["episodes"]
        if self.owners.ndim != 1 or not np.all((self.owners > 0) & (self.owners < n_rows)):
            raise ValueError("an episode belongs to no task")
        self.check_room(n_rows, 0)
        self._make_room(n_rows, n_rows * self.n_states or len(self.owners))
        for name, array in self.snapshot().items():
            if isinstance(array, np.ndarray):
                refill(array, snapshot[name])

    def _make_room(self, rows: int, sites: int) -> None:
        self.n_rows, (gram, paid, flows, inputs, barriers) = rows, self.sums
        if not self.n_states:
            inputs, barriers = grown(inputs, sites), grown(barriers, sites)
        self.sums = Sums(
            grown(gram, rows), grown(paid, rows), grown(flows, sites), inputs, barriers
        )


def refill(array: Floats | Ints, stored: Floats | Ints) -> None:
    """Copy in a saved array. Kernels check no bounds, so its shape must be exactly right."""
    if stored.shape != array.shape:
        raise ValueError(f"an array has shape {stored.shape}, not {array.shape}")
    array[...] = stored


@register_jitable  # type: ignore[untyped-decorator]
def input_of(inputs: Floats, site: Any, step: int, action: Any) -> Floats:
    """x at a site, or at several. Finite states repeat with every task and step."""
    x: Floats = inputs[site % len(inputs), step % inputs.shape[1], action]
    return x


@kernel
def inputs_at(inputs: Floats, sites: Ints, step: int) -> Floats:
    """x for each of one task's sites and each action, as the rows of one matrix."""
    if inputs.shape[1] == 1 and len(sites) == len(inputs):  # finite states need no copy
        return inputs.reshape(-1, inputs.shape[3])
    gathered = np.empty((len(sites) * inputs.shape[2], inputs.shape[3]))
    for s, site in enumerate(sites):
        for action in range(inputs.shape[2]):
            for j in range(inputs.shape[3]):
                gathered[s * inputs.shape[2] + action, j] = inputs[site, step, action, j]
    return gathered


@kernel
def target_sums(paid: Floats, flows: Floats, sites: Ints, step: int, values: Floats) -> Floats:
    """One task's sum y [x, y], given its `paid` at `step` and V at its `sites`."""
    sums = paid.copy()
    for i, site in enumerate(sites):
        if flows[site, step, 0] > 0:
            value = values[i]
            for j in range(len(sums)):
                sums[j] += value * flows[site, step, j]
            sums[-1] += value * (flows[site, step, -1] + value * flows[site, step, 0])
    return sums


@kernel
def _all_target_sums(sums: Sums, tasks: Selection, step: int, values: Floats) -> Floats:
    totals = np.empty((len(tasks.rows), sums.paid.shape[2]))
    for i, row in enumerate(tasks.rows):
        own = slice(tasks.bounds[i], tasks.bounds[i + 1])
        found = target_sums(sums.paid[row, step], sums.flows, tasks.sites[own], step, values[own])
        for j, total in enumerate(found):
            totals[i, j] = total
    return totals


@kernel
def _accumulate(sums: Sums, batch: Batch, reward_range: Floats) -> None:
    (gram, paid, flows, inputs, _), (rows, sites, actions, rewards, spans) = sums, batch
    size = inputs.shape[3]
    for i, row in enumerate(rows):
        for step in range(spans[i, 0]):
            x, reward = input_of(inputs, sites[i, step], step, actions[i, step]), rewards[i, step]
            for j in range(size):
                if x[j] != 0:
                    paid[row, step, j] += reward * x[j]
                    for k in range(size):
                        gram[row, step, j, k] += x[j] * x[k]
            paid[row, step, size] += reward * reward
            reward_range[0] = min(reward_range[0], reward)
            reward_range[1] = max(reward_range[1], reward)
            if step < spans[i, 1]:
                for j in range(size):
                    flows[sites[i, step + 1], step, j] += x[j]
                flows[sites[i, step + 1], step, size] += reward


@kernel
def onward_inputs(
    sums: Sums, tasks: Selection, step: int, response: Floats, next_actions: Ints
) -> Floats:
    """Sum (x' response) x(next state, its action) over each task's transitions at `step`."""
    (_, bounds, sites), size, gradients = tasks, response.shape[1], np.zeros_like(response)
    flows, inputs = sums.flows, sums.inputs
    for i in range(len(response)):
        for place in range(bounds[i], bounds[i + 1]):
            weight = 0.0
            for j in range(size):
                weight += flows[sites[place], step, j] * response[i, j]
            x = input_of(inputs, sites[place], step + 1, next_actions[place])
            for j in range(size):
                gradients[i, j] += weight * x[j]
    return gradients


@kernel
def action_values(
    sums: Sums, tasks: Selection, step: int, coefficients: Floats, roots: Floats, width: float
) -> Floats:
    """Q = x' coefficients + width |roots x| at every site, (sites, A)."""
    n_actions = sums.inputs.shape[2]
    table = np.empty(len(tasks.sites) * n_actions)
    for i in range(len(coefficients)):
        first, stop = tasks.bounds[i], tasks.bounds[i + 1]
        x, q = (
            inputs_at(sums.inputs, tasks.sites[first:stop], step),
            table[first * n_actions : stop * n_actions],
        )
        np.dot(x, coefficients[i], q)
        if roots.shape[1]:
            for pair, spread in enumerate(np.dot(x, roots[i].T)):
                squares = 0.0
                for part in spread:
                    squares += part * part
                q[pair] += width * np.sqrt(squares)
    barriers = sums.barriers
    for place, site in enumerate(tasks.sites):
        for action in range(n_actions):
            barrier = barriers[site % len(barriers), step % barriers.shape[1], action]
            table[place * n_actions + action] += barrier
    return table.reshape(-1, n_actions)
