"""A pending decision holds a payload, which for a bandit is the features that it played."""

from typing import Any


def upgrade(kind: str, learner: dict[str, Any]) -> None:
    if kind in ("Bandit", "LinUCB", "LinTS", "OFUL", "MTLROFUL"):
        learner["pending"]["payload"] = learner["pending"].pop("features")
