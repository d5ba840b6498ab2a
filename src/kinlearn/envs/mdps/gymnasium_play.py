"""One episode of any Gymnasium environment with discrete actions, played through `step`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from kinlearn.inputs import MAX_HORIZON, InputError, Tasks, task_ids, whole


class Planner(Protocol):
    def plan(self, tasks: Any, start_states: Any, /) -> Any: ...


def play_gymnasium(
    agent: Planner, env: Any, tasks: Tasks, horizon: int, *, seed: int | None = None
) -> dict[str, Any]:
    """Reset `env`, plan, and play one episode. Pass the result on: `agent.learn(**result)`.

    The agent numbers actions from 0, and the environment gets its space's own values. A state is
    the observation, with the parts of a tuple, or of a dict in the order of its keys, joined into
    one array. An agent with a table of n states numbers those of a `Discrete(n)` from 0 too.

    Args:
        agent: Any of kinlearn's MDP agents.
        env: One environment, or a vector of them. A part of a vector that finishes early is
            ignored from then on, so its reset is never learned from.
        tasks: The task's id, or one for each part of a vector.
        horizon: The most steps to play.
        seed: Passed to `env.reset`.
    """
    ids, _ = task_ids(tasks)
    horizon = whole("horizon", horizon, high=MAX_HORIZON)
    vector = hasattr(env, "num_envs")
    if len(ids) != (env.num_envs if vector else 1):
        raise InputError(f"tasks must hold one id for each environment, not {len(ids)}")
    first_state, first_action = _offsets(agent, env, "single_" * vector)
    states = [_joined(env.reset(seed=seed)[0], vector) - first_state]
    policy = agent.plan(ids, states[0])
    actions, rewards = np.zeros((len(ids), horizon), np.int64), np.zeros((len(ids), horizon))
    lengths, terminated = np.zeros(len(ids), np.int64), np.zeros(len(ids), np.bool_)
    running = np.ones(len(ids), np.bool_)
    for step in range(horizon):
        chosen = np.asarray(policy.act(step, ids, states[-1]))
        now, paid, ended, cut = (_step_vector if vector else _step_one)(env, chosen + first_action)
        states.append(now - first_state)
        actions[running, step], rewards[running, step] = chosen[running], paid[running]
        lengths += running
        terminated |= running & ended
        running &= ~(ended | cut)
        if not running.any():
            break
    # Stacked last, so that whole numbers in the first state do not set the type of the rest.
    path = np.stack(states + states[-1:] * (horizon + 1 - len(states)), axis=1)
    path[np.arange(horizon + 1) > lengths[:, None]] = 0
    return {
        "tasks": ids,
        "states": path,
        "actions": actions,
        "rewards": rewards,
        "lengths": lengths,
        "terminated": terminated,
    }


def _offsets(agent: Planner, env: Any, prefix: str) -> tuple[int, int]:
    """The environment's names for the agent's state 0 and action 0."""
    states, actions = (
        getattr(env, f"{prefix}{kind}_space", None) for kind in ("observation", "action")
    )
    if actions is not None and getattr(actions, "shape", ()) != ():
        raise InputError(f"the actions must be a Discrete space, not {actions}")
    tabular = hasattr(states, "start") and getattr(states, "n", 0) == getattr(agent, "n_states", -1)
    return int(getattr(states, "start", 0)) if tabular else 0, int(getattr(actions, "start", 0))


def _joined(observation: Any, vector: bool) -> NDArray[Any]:
    """A new array with a row for each environment."""
    if isinstance(observation, Mapping):
        observation = tuple(observation[key] for key in sorted(observation))
    if not isinstance(observation, tuple):
        return np.array(observation if vector else [observation])
    parts = [_joined(part, vector) for part in observation]
    if len({part.shape for part in parts}) == 1:
        return np.stack(parts, axis=1)
    return np.hstack([part.reshape(len(part), -1) for part in parts])


def _step_one(env: Any, actions: Any) -> list[Any]:
    observation, *outcome, _ = env.step(int(actions[0]))
    return [_joined(observation, vector=False), *(np.array([part]) for part in outcome)]


def _step_vector(env: Any, actions: Any) -> list[Any]:
    """The states that the actions led to, whichever way the environment resets its parts."""
    from gymnasium.vector import AutoresetMode

    observations, rewards, ended, cut, info = env.step(actions)
    states, done = _joined(observations, vector=True), ended | cut
    if "final_obs" in info:
        states[done] = [_joined(last, vector=False)[0] for last in info["final_obs"][done]]
    elif done.any() and env.metadata.get("autoreset_mode") == AutoresetMode.DISABLED:
        env.reset(options={"reset_mask": done})
    return [states, rewards, ended, cut]
