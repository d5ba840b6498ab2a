"""Bringing a learner saved in an earlier version of the model file up to the current one.

The package `to_N` holds the steps from version N - 1 to N. Each module in it upgrades one part of
the tree, independently of the others, through a function `upgrade(kind, learner)` that edits
`learner` in place. A step spells out the keys and constants of its own versions and calls no
learner's code, so that it stays right when that code changes.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

VERSION = 2


def migrate(kind: str, learner: dict[str, Any], version: int) -> None:
    """Edit the tree that a learner of the class `kind` saved in `version` into a current one."""
    for target in range(version + 1, VERSION + 1):
        steps = import_module(f"{__name__}.to_{target}")
        for step in iter_modules(steps.__path__, f"{steps.__name__}."):
            import_module(step.name).upgrade(kind, learner)
