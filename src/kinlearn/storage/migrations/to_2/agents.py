"""MDP agents: every kind of agent has one frame, with all its arguments under "settings"."""

from typing import Any

_VALUE_AGENTS = ("LSVI", "LSVIUCB", "RLSVI", "MTLRLSVI", "ELEANOR")
_GROWTH = 1.3  # version 1 stored when the next refit was due, at about this times the last


def upgrade(kind: str, learner: dict[str, Any]) -> None:
    if kind == "FixedPolicy":
        learner.update(settings={"q_values": learner.pop("q_values")}, tasks=[], can_end=False)
    elif kind in _VALUE_AGENTS:
        _upgrade_value_agent(learner)


def _upgrade_value_agent(learner: dict[str, Any]) -> None:
    learner["settings"] |= {key: learner.pop(key) for key in ("features", "horizon")}
    if (data := learner["data"]) is not None:
        data |= {key: learner.pop(key) for key in ("episodes", "reward_range")}
        for event in {"refit", "restart"} & {key.removesuffix("_at") for key in learner["fitted"]}:
            due = learner["fitted"].pop(f"{event}_at")
            learner["fitted"][f"episodes_at_{event}"] = min(due / _GROWTH, data["episodes"])
