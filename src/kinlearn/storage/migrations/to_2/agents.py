"""MDP agents: every kind of agent has one frame, with all its arguments under "settings"."""

from typing import Any

import numpy as np

_VALUE_AGENTS = ("LSVI", "LSVIUCB", "RLSVI", "MTLRLSVI", "ELEANOR")
_MODEL_AGENTS = ("BUCMatrixRL", "UCMatrixRL", "UCBVI", "PosteriorSampling")
_GROWTH = 1.3  # version 1 stored when the next refit was due, at about this times the last


def upgrade(kind: str, learner: dict[str, Any]) -> None:
    if kind == "FixedPolicy":
        learner.update(settings={"q_values": learner.pop("q_values")}, tasks=[], can_end=False)
    elif kind in _VALUE_AGENTS:
        _upgrade_value_agent(learner)
    elif kind in _MODEL_AGENTS:
        settings, transitions = learner["settings"], learner["transitions"]
        if learner["rewards"] is not None:
            _add_estimates(learner["rewards"]["regression"], recursive=False)
        if "regression" in transitions:
            recursive = str(settings["bias"]) == "average" and settings["ridge"] != "learned"
            _add_estimates(transitions["regression"], recursive)
    else:
        return
    had_function = kind in _VALUE_AGENTS and learner["settings"]["features"] is None
    learner.update(functions=["features"] if had_function else [], metadata={})


def _add_estimates(regression: dict[str, Any], recursive: bool) -> None:
    """Eq 13 as printed averages stored estimates. Version 1's bias was the average of these."""
    bias, ridge, estimates = regression["bias"], regression["ridge"], []
    for gram, cross in zip(regression["gram"], regression["cross"], strict=True):
        if not recursive:
            estimates.append(cross[:0])
        elif gram.ndim == 1:
            estimates.append((cross + ridge * bias) / (gram + ridge)[:, None])
        else:
            estimates.append(
                np.linalg.solve(gram + ridge * np.eye(len(gram)), cross + ridge * bias)
            )
    regression["estimates"] = np.array(estimates)
    if recursive:
        terms = map(np.multiply, regression["counts"], estimates)
        regression["totals"] = [sum(terms, np.zeros_like(bias))]


def _upgrade_value_agent(learner: dict[str, Any]) -> None:
    learner["settings"] |= {key: learner.pop(key) for key in ("features", "horizon")}
    if (data := learner["data"]) is not None:
        data |= {key: learner.pop(key) for key in ("episodes", "reward_range")}
        data["barriers"] = None if data["inputs"] is None else np.zeros(data["inputs"].shape[:3])
        if (regressions := learner["fitted"].get("regressions")) is not None:
            regressions["carries"] = np.zeros_like(regressions["paddings"])
            learner["fitted"]["eased_until"] = 0.0
        for event in {"refit", "restart"} & {key.removesuffix("_at") for key in learner["fitted"]}:
            due = learner["fitted"].pop(f"{event}_at")
            learner["fitted"][f"episodes_at_{event}"] = min(due / _GROWTH, data["episodes"])
