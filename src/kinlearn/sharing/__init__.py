"""Rules for what tasks share."""

from kinlearn.sharing.learned.rule import LearnedPrior
from kinlearn.sharing.low_rank import LowRank
from kinlearn.sharing.ridge_rules import Independent, Pooled, SharedBias

__all__ = ["Independent", "LearnedPrior", "LowRank", "Pooled", "SharedBias"]
