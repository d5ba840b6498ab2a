"""Gymnasium environments that list their transitions, as a family with exact regret."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from kinlearn.envs.mdps.family import MDPFamily
from kinlearn.inputs import Floats, InputError, Ints, check_size

# The wrappers that leave states, actions and rewards as the table has them.
_HARMLESS_WRAPPERS = (
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RenderCollection",
    "TimeLimit",
)


class _Table(NamedTuple):
    """One environment, with the sink added."""

    transitions: Floats
    rewards: Floats
    start: Floats
    # The chance and the reward of each outcome, by (state, action, next state).
    outcomes: dict[tuple[int, int, int], list[tuple[float, float]]]


class _TableFamily(MDPFamily):
    """Here the next state does not settle the reward: a hole and the goal both lead to the sink."""

    def __init__(self, tables: list[_Table], horizon: int, realised: bool) -> None:
        transitions, rewards, start, self._outcomes = zip(*tables, strict=True)
        super().__init__(transitions, rewards, horizon, start=start, realised=realised)

    def _realised_rewards(
        self, rows: Ints, states: Ints, actions: Ints, rng: np.random.Generator
    ) -> Floats:
        rewards, draws = np.zeros(actions.shape), rng.random(actions.shape)
        for row, step in np.ndindex(actions.shape):
            move = states[row, step], actions[row, step], states[row, step + 1]
            chances, amounts = np.transpose(self._outcomes[rows[row]][move])
            sums = chances.cumsum()
            rewards[row, step] = amounts[np.searchsorted(sums, draws[row, step] * sums[-1])]
        return rewards


def gymnasium_family(
    env_id: str,
    arguments: Iterable[Mapping[str, Any]] = ({},),
    *,
    horizon: int | None = None,
    realised: bool = False,
) -> MDPFamily:
    """A task for each `gymnasium.make(env_id, **kwargs)` in `arguments`, read from its table `P`.

    States and actions are numbered from 0. A terminated transition leads to an added last state,
    which pays nothing and is never left.

    Args:
        env_id: The environment's name in Gymnasium.
        arguments: The keyword arguments of each task's environment.
        horizon: Steps in an episode. By default the environment's step limit.
        realised: Whether play pays the reward of the outcome drawn, as the environment would,
            and not the action's expected reward.
    """
    try:
        import gymnasium
    except ImportError:
        raise InputError("this needs Gymnasium: pip install 'kinlearn[gymnasium]'") from None

    settings = list(arguments)
    if not settings or not all(isinstance(keywords, Mapping) for keywords in settings):
        raise InputError("arguments must be a list with a dict of keywords for each task")
    tables, limits = [], set()
    for keywords in settings:
        name = f"{env_id} with {dict(keywords)}"
        try:
            env = gymnasium.make(env_id, **keywords)
        except (gymnasium.error.Error, TypeError) as error:
            raise InputError(f"cannot make {name}: {error}") from None
        with env:
            tables.append(_read_table(_unwrapped(env, name), name, len(settings)))
            limits.add(env.spec.max_episode_steps if env.spec else None)
        if tables[-1].rewards.shape != tables[0].rewards.shape:
            raise InputError(f"{name} has other states or actions than the first task")
    if horizon is None:
        horizon = limits.pop()
        if horizon is None or limits:
            raise InputError(f"these {env_id} tasks share no step limit, so give horizon")
    return _TableFamily(tables, horizon, realised)


def _unwrapped(env: Any, name: str) -> Any:
    from gymnasium import wrappers

    while env is not env.unwrapped:
        if type(env) not in [getattr(wrappers, harmless) for harmless in _HARMLESS_WRAPPERS]:
            raise InputError(
                f"{name} is wrapped in {type(env).__name__}, which its table P knows nothing of; "
                "use play_gymnasium"
            )
        env = env.env
    return env


def _read_table(env: Any, name: str, n_tasks: int) -> _Table:
    if not (hasattr(env, "P") and hasattr(env, "initial_state_distrib")):
        raise InputError(f"{name} lacks a table P or initial_state_distrib; use play_gymnasium")
    if getattr(env, "fickle_passenger", False):
        raise InputError(f"{name} does not follow its table P, so its regret cannot be exact")
    sink, n_actions = int(env.observation_space.n), int(env.action_space.n)
    first_state, first_action = int(env.observation_space.start), int(env.action_space.start)
    check_size("the transitions", n_tasks * n_actions * (sink + 1) ** 2)
    table = _Table(
        np.zeros((sink + 1, n_actions, sink + 1)),
        np.zeros((sink + 1, n_actions)),
        np.append(env.initial_state_distrib, 0.0),
        {},
    )
    for state, action in np.ndindex(table.rewards.shape):
        own = state + first_state, action + first_action
        listed = [(1.0, sink, 0.0, True)] if state == sink else env.P[own[0]][own[1]]
        for chance, following, reward, terminated in listed:
            if not 0 <= chance <= 1:  # summing outcomes first could hide it
                raise InputError(f"{name} has a probability of {chance:g} in P[{own[0]}][{own[1]}]")
            move = state, action, sink if terminated else following - first_state
            table.transitions[move] += chance
            table.rewards[state, action] += chance * reward
            table.outcomes.setdefault(move, []).append((chance, reward))
    return table
