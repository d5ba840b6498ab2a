"""Bandits and MDPs that learn what many related tasks share."""

from importlib import import_module
from typing import TYPE_CHECKING

from kinlearn.inputs import InputError

if TYPE_CHECKING:
    from kinlearn.bandits import MTLROFUL, OFUL, Bandit, Decision, DecisionLog, LinTS, LinUCB
    from kinlearn.decider import Decider
    from kinlearn.exploration import UCB, Greedy, InverseGap, JointOptimism, Thompson, UnitBall
    from kinlearn.loading import load
    from kinlearn.rl import ELEANOR, LSVI, LSVIUCB, MTLRLSVI, RLSVI, BUCMatrixRL, UCMatrixRL
    from kinlearn.sharing import Independent, LearnedPrior, LowRank, Pooled, SharedBias

__version__ = "0.2.0"

__all__ = [
    "ELEANOR",
    "LSVI",
    "LSVIUCB",
    "MTLRLSVI",
    "MTLROFUL",
    "OFUL",
    "RLSVI",
    "UCB",
    "BUCMatrixRL",
    "Bandit",
    "Decider",
    "Decision",
    "DecisionLog",
    "Greedy",
    "Independent",
    "InputError",
    "InverseGap",
    "JointOptimism",
    "LearnedPrior",
    "LinTS",
    "LinUCB",
    "LowRank",
    "Pooled",
    "SharedBias",
    "Thompson",
    "UCMatrixRL",
    "UnitBall",
    "load",
]

_SUBPACKAGES = ("bandits", "rl", "envs", "experiments", "offline", "report", "theory")

if not TYPE_CHECKING:
    # The learners import numba, which takes longer than all the rest; so they load on first use.
    def __getattr__(name: str) -> object:
        if name in _SUBPACKAGES:
            return import_module(f"kinlearn.{name}")
        if name in __all__:
            for home in ("sharing", "exploration", "bandits", "decider", "rl", "loading"):
                if name in (module := import_module(f"kinlearn.{home}")).__all__:
                    globals()[name] = getattr(module, name)
                    return globals()[name]
        raise AttributeError(f"module 'kinlearn' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted([*__all__, *_SUBPACKAGES])
