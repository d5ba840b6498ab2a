"""Pending decisions hold a payload, and a bandit records column names and its rows' origins."""

from typing import Any


def upgrade(kind: str, learner: dict[str, Any]) -> None:
    if kind in ("Bandit", "LinUCB", "LinTS", "OFUL", "MTLROFUL"):
        pending = learner["pending"]
        pending["payload"] = pending.pop("features")
        del pending["next_id"]
        learner |= {"feature_names": [], "origins": []}
