"""Experiments that test the papers' claims.

A preset is one or more modules of this package. Each has `STUDIES`, and a function `answer` from
the results to paragraphs.
"""

from importlib import import_module

from kinlearn.experiments.engine.config import Experiment

PRESETS = {
    "quick": ("Does sharing help, in bandits and in MDPs?", ["quick"]),
    "scaling": ("How does MTLR-OFUL's regret scale?", ["scaling"]),
    "misspecification": ("What do misspecification and a wrong rank cost?", ["misspecification"]),
    "action-sets": ("Who wins on infinite and ill-conditioned action sets?", ["action_sets"]),
    "transfer": ("What decides BUC-MatrixRL's transfer regret?", ["transfer"]),
    "lsvi": ("How does MTLR-LSVI compare with lone learners as tasks are added?", ["lsvi"]),
    "bellman-error": ("What does an inherent Bellman error cost?", ["bellman_error"]),
    "bounds": ("Where does regret lie between the bounds?", ["bounds"]),
    "radii": ("How loose are the theory radii?", ["radii_bandit", "radii_buc", "radii_lsvi"]),
}


def preset(name: str) -> Experiment:
    question, names = PRESETS[name]
    modules = [import_module(f"{__name__}.{module}") for module in names]
    return Experiment(
        title=question,
        studies=[study for module in modules for study in module.STUDIES],
        answer=lambda results: [text for module in modules for text in module.answer(results)],
    )
