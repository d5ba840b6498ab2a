"""Gymnasium environments: as a family with exact regret, or played through `step`."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from kinlearn.envs.mdps.family import MDPFamily
from kinlearn.inputs import MAX_HORIZON, Floats, InputError, Tasks, check_size, task_ids, whole


class Planner(Protocol):
    def plan(self, tasks: Any, start_states: Any, /) -> Any: ...


def gymnasium_family(
    env_id: str, arguments: Iterable[Mapping[str, Any]] = ({},), *, horizon: int | None = None
) -> MDPFamily:
    """A task for each `gymnasium.make(env_id, **kwargs)` in `arguments`, read from its table `P`.

    A terminated transition leads to an added last state, which pays nothing and is never left.
    Rewards are each action's expected ones. `horizon` is by default the environment's step limit.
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
            tables.append(_read_table(env.unwrapped, name, len(settings)))
            limits.add(env.spec.max_episode_steps if env.spec else None)
        if tables[-1][1].shape != tables[0][1].shape:
            raise InputError(f"{name} has other states or actions than the first task")
    if horizon is None:
        horizon = limits.pop()
        if horizon is None or limits:
            raise InputError(f"these {env_id} tasks share no step limit, so give horizon")
    transitions, rewards, start = (np.array(part) for part in zip(*tables, strict=True))
    tables.clear()  # the family makes one more copy
    return MDPFamily(transitions, rewards, horizon, start=start)


def play_gymnasium(
    agent: Planner, env: Any, tasks: Tasks, horizon: int, *, seed: int | None = None
) -> dict[str, Any]:
    """Reset `env`, plan, and play one episode. Pass the result on: `agent.learn(**result)`.

    `env` is one environment with one task id, or a vector environment with an id for each of its
    parts. A part that finishes early is ignored from then on, so its reset is never learned from.
    """
    ids, _ = task_ids(tasks)
    horizon = whole("horizon", horizon, high=MAX_HORIZON)
    vector = hasattr(env, "num_envs")
    if len(ids) != (env.num_envs if vector else 1):
        raise InputError(f"tasks must hold one id for each environment, not {len(ids)}")
    first, _ = env.reset(seed=seed)
    now = np.array(first if vector else [first])
    policy = agent.plan(ids, now)
    states = np.zeros((len(ids), horizon + 1, *now.shape[1:]), now.dtype)
    actions, rewards = np.zeros((len(ids), horizon), np.int64), np.zeros((len(ids), horizon))
    lengths, terminated = np.zeros(len(ids), np.int64), np.zeros(len(ids), np.bool_)
    states[:, 0], running = now, np.ones(len(ids), np.bool_)
    for step in range(horizon):
        chosen = np.asarray(policy.act(step, ids, now))
        now, paid, ended, cut = (_step_vector if vector else _step_one)(env, chosen)
        states[running, step + 1] = now[running]
        actions[running, step], rewards[running, step] = chosen[running], paid[running]
        lengths += running
        terminated |= running & ended
        running &= ~(ended | cut)
        if not running.any():
            break
    return {
        "tasks": ids,
        "states": states,
        "actions": actions,
        "rewards": rewards,
        "lengths": lengths,
        "terminated": terminated,
    }


def _step_one(env: Any, actions: Any) -> list[Any]:
    return [np.array([part]) for part in env.step(int(actions[0]))[:4]]


def _step_vector(env: Any, actions: Any) -> list[Any]:
    """The states that the actions led to, whichever way the environment resets its parts."""
    from gymnasium.vector import AutoresetMode

    states, rewards, ended, cut, info = env.step(actions)
    states, done = np.array(states), ended | cut
    if "final_obs" in info:
        states[done] = list(info["final_obs"][done])
    elif done.any() and env.metadata.get("autoreset_mode") == AutoresetMode.DISABLED:
        env.reset(options={"reset_mask": done})
    return [states, rewards, ended, cut]


def _read_table(env: Any, name: str, n_tasks: int) -> tuple[Floats, Floats, Floats]:
    """Transitions, expected rewards and the start distribution, with the sink added."""
    if not (hasattr(env, "P") and hasattr(env, "initial_state_distrib")):
        raise InputError(f"{name} lacks a table P or initial_state_distrib; use play_gymnasium")
    if getattr(env, "fickle_passenger", False):
        raise InputError(f"{name} does not follow its table P, so its regret cannot be exact")
    sink, n_actions = int(env.observation_space.n), int(env.action_space.n)
    check_size("the transitions", n_tasks * n_actions * (sink + 1) ** 2)
    transitions = np.zeros((sink + 1, n_actions, sink + 1))
    rewards = np.zeros((sink + 1, n_actions))
    transitions[sink, :, sink] = 1.0
    for state, action in np.ndindex(sink, n_actions):
        for chance, following, reward, terminated in env.P[state][action]:
            if not 0 <= chance <= 1:  # summing outcomes first could hide it
                raise InputError(f"{name} has a probability of {chance:g} in P[{state}][{action}]")
            transitions[state, action, sink if terminated else following] += chance
            rewards[state, action] += chance * reward
    return transitions, rewards, np.append(env.initial_state_distrib, 0.0)
