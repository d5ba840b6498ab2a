"""The learner for actions that have names."""

from kinlearn.decider.decider import Decider

__all__ = ["Decider"]
