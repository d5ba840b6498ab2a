"""Agents for episodic MDPs."""

from kinlearn.rl.fixed_policy import FixedPolicy
from kinlearn.rl.lsvi.named import ELEANOR, LSVI, LSVIUCB, MTLRLSVI, RLSVI
from kinlearn.rl.matrix.named import BUCMatrixRL, UCMatrixRL
from kinlearn.rl.matrix.tabular import UCBVI, PosteriorSampling
from kinlearn.rl.stock_rules import Newsvendor, StockPlanner

__all__ = [
    "ELEANOR",
    "LSVI",
    "LSVIUCB",
    "MTLRLSVI",
    "RLSVI",
    "UCBVI",
    "BUCMatrixRL",
    "FixedPolicy",
    "Newsvendor",
    "PosteriorSampling",
    "StockPlanner",
    "UCMatrixRL",
]
