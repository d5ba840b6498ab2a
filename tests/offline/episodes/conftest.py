import numpy as np
import pandas as pd
import pytest

from kinlearn import offline


class World:
    """Related random MDPs, with their truth. The last state, if they can end, is the end."""

    def __init__(self, seed, tasks=4, states=4, actions=3, horizon=5, ending=0.0, by_step=False):
        self.rng = rng = np.random.default_rng(seed)
        shape = (horizon if by_step else 1, states, actions)
        shared = rng.dirichlet(np.full(states, 0.4), shape)
        moves = 0.8 * shared + 0.2 * rng.dirichlet(np.full(states, 0.4), (tasks, *shape))
        ends = np.broadcast_to(2 * ending * rng.random((*shape, 1)), (tasks, *shape, 1))
        moves = np.concatenate([moves * (1 - ends), ends], axis=-1)
        pay = rng.normal(size=shape) + rng.normal(0, 0.3, (tasks, *shape))
        self.moves = np.broadcast_to(moves, (tasks, horizon, *moves.shape[2:]))
        self.pay = np.broadcast_to(pay, (tasks, horizon, states, actions))
        self.habits = rng.dirichlet(np.full(actions, 3.0), states)

    def log(self, episodes):
        tasks, horizon, states, _ = self.pay.shape
        task = np.repeat(np.arange(tasks), episodes)
        episode, state, parts = np.tile(np.arange(episodes), tasks), 0 * task, []
        for step in range(horizon):
            action = self._draw(self.habits[state])
            place = task, step, state, action
            following = self._draw(self.moves[place])
            columns = {"task": task, "episode": episode, "step": step, "state": state}
            columns |= {"action": action, "reward": self.rng.normal(self.pay[place])}
            parts.append(pd.DataFrame(columns).assign(next_state=following))
            task, episode, state = (each[following < states] for each in (task, episode, following))
        log = pd.concat(parts).sort_values(["task", "episode", "step"], ignore_index=True)
        return log.assign(terminated=log["next_state"] == states)

    def value(self, policy=None):
        """The mean return of a policy (tasks, H, S), of the logged one ("logged"), or the best."""
        values = np.zeros(self.moves.shape[::4])
        for step in reversed(range(self.pay.shape[1])):
            q = self.pay[:, step] + np.einsum("msan,mn->msa", self.moves[:, step], values)
            if policy is None:
                values[:, :-1] = q.max(axis=2)
            elif isinstance(policy, str):
                values[:, :-1] = (q * self.habits).sum(axis=2)
            else:
                values[:, :-1] = np.take_along_axis(q, policy[:, step, :, None], 2)[..., 0]
        return values[:, 0].mean()

    def policy_of(self, model):
        tasks, horizon, states, _ = self.pay.shape
        answer = offline.recommend_steps(model, range(tasks), range(states))
        return np.array(answer.actions, dtype=int).reshape(tasks, horizon, states)

    def _draw(self, chances):
        return (chances.cumsum(axis=1)[:, :-1] < self.rng.random((len(chances), 1))).sum(axis=1)


@pytest.fixture
def world():
    return World


@pytest.fixture
def machines():
    """Running a worn machine pays most at once, but mending it pays more over an episode."""
    rng, rows = np.random.default_rng(0), []
    for site in "oslo", "bergen":
        for week in range(60):
            state = "worn" if week % 2 else "new"
            for day in range(1, 5):
                action = rng.choice(["run", "mend"]) if state == "worn" else "run"
                reward = {"new": 5, "worn": 1}[state] * (action == "run")
                rows.append((site, f"week {week}", day, state, action, reward))
                state = "new" if action == "mend" else "worn"
    return pd.DataFrame(rows, columns=["task", "episode", "step", "state", "action", "reward"])
