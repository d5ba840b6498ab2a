"""Rules that turn a belief into an action."""

from kinlearn.exploration.base import UnitBall
from kinlearn.exploration.joint import JointOptimism
from kinlearn.exploration.optimistic import UCB, Greedy
from kinlearn.exploration.optimistic import SelfNormalised as SelfNormalised
from kinlearn.exploration.randomised import InverseGap, Thompson

__all__ = ["UCB", "Greedy", "InverseGap", "JointOptimism", "Thompson", "UnitBall"]
