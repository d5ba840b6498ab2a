"""Problems with a known truth."""

from kinlearn.envs.bandits.hard import HypercubeBandits, NeedleBandits
from kinlearn.envs.bandits.linear import LinearBandits
from kinlearn.envs.bandits.problem import BanditProblem, Offer, Outcome
from kinlearn.envs.bandits.table import TableBandits
from kinlearn.envs.mdps.family import MDPFamily
from kinlearn.envs.mdps.gymnasium_play import play_gymnasium
from kinlearn.envs.mdps.gymnasium_tables import gymnasium_family
from kinlearn.envs.mdps.hard import HypercubeMDPs
from kinlearn.envs.mdps.low_rank import leaky, lock, mix
from kinlearn.envs.mdps.shared_bias import lake, one_task, orthogonal_cores, river, simplex
from kinlearn.envs.mdps.stock import inventory

__all__ = [
    "BanditProblem",
    "HypercubeBandits",
    "HypercubeMDPs",
    "LinearBandits",
    "MDPFamily",
    "NeedleBandits",
    "Offer",
    "Outcome",
    "TableBandits",
    "gymnasium_family",
    "inventory",
    "lake",
    "leaky",
    "lock",
    "mix",
    "one_task",
    "orthogonal_cores",
    "play_gymnasium",
    "river",
    "simplex",
]
