"""Fit, judge and use a bandit from logged decisions."""

from kinlearn.offline.encoder import Encoder
from kinlearn.offline.episodes.evaluation import evaluate_episodes
from kinlearn.offline.episodes.fitting import fit_episodes
from kinlearn.offline.episodes.recommending import recommend_steps
from kinlearn.offline.evaluation.action_effects import effects
from kinlearn.offline.evaluation.estimators import Estimate, doubly_robust, ips, snips
from kinlearn.offline.evaluation.evaluate import evaluate
from kinlearn.offline.fitting import fit
from kinlearn.offline.inspection import inspect
from kinlearn.offline.logs.log import Log
from kinlearn.offline.recommending import recommend

__all__ = [
    "Encoder",
    "Estimate",
    "Log",
    "doubly_robust",
    "effects",
    "evaluate",
    "evaluate_episodes",
    "fit",
    "fit_episodes",
    "inspect",
    "ips",
    "recommend",
    "recommend_steps",
    "snips",
]
