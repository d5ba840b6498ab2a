"""Learners for episodic MDPs."""

from kinlearn.rl.lsvi.learners import LSVI, LSVIUCB, RLSVI
from kinlearn.rl.lsvi.mtlr_lsvi import ELEANOR, MTLRLSVI
from kinlearn.rl.matrix.baselines import UCBVI, FixedPolicy, PosteriorSampling
from kinlearn.rl.matrix.learners import BUCMatrixRL, UCMatrixRL

__all__ = [
    "ELEANOR",
    "LSVI",
    "LSVIUCB",
    "MTLRLSVI",
    "RLSVI",
    "UCBVI",
    "BUCMatrixRL",
    "FixedPolicy",
    "PosteriorSampling",
    "UCMatrixRL",
]
