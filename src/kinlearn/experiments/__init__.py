"""Reproducible experiments: learners against problems, over sweeps and paired seeds."""

from kinlearn.experiments.engine.config import Experiment, Study
from kinlearn.experiments.engine.results import Results
from kinlearn.experiments.runner import run

__all__ = ["Experiment", "Results", "Study", "run"]
