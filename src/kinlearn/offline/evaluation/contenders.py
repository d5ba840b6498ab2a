"""The models that an evaluation compares. Each is fitted to some rows, and then scores menus."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from kinlearn.bandits import Bandit
from kinlearn.decider import Decider
from kinlearn.inputs import Floats, Ints
from kinlearn.offline.evaluation.adjusting import setting_effects
from kinlearn.offline.evaluation.baselines import LinearModel, tuned_ridge
from kinlearn.offline.evaluation.sample import LoadedLog, Menu, Sample
from kinlearn.offline.regression import shrinkage
from kinlearn.offline.teaching import context_of, describe, teach

_SWEEPS = 4

# The expected reward of each action on the menu, (n, K), in the last period and the first slot.
Predictor: TypeAlias = Callable[[Sample, Menu], Floats]
Contender: TypeAlias = Callable[[LoadedLog, Sample], Predictor]


def contenders(log: LoadedLog, seed: int) -> dict[str, Contender]:
    """Learning each task alone, one model for all of them, and the model that `fit` makes."""
    rival = _ridge if log.reader.encodes else _means
    return {
        "alone": partial(rival, pooled=False),
        "pooled": partial(rival, pooled=True),
        "shared": partial(_decider if log.reader.by_name else _bandit, seed=seed),
    }


def _ridge(log: LoadedLog, rows: Sample, pooled: bool) -> Predictor:
    data = rows.task_codes, log.reader.features(rows), rows.rewards - setting_effects(log, rows)
    return _linear(tuned_ridge(*data, len(log.task_names), pooled=pooled, counts=rows.counts))


def _means(log: LoadedLog, rows: Sample, pooled: bool) -> Predictor:
    """Where names are too many for features: a shrunk level for each task, and a shrunk mean for
    each action, in all tasks or in each, fitted in turn."""

    def keys(tasks: Ints, actions: Ints) -> Ints:
        return actions if pooled else tasks * len(log.action_names) + actions

    def shrunk(groups: Ints, values: Floats, size: int) -> Floats:
        sizes, sums = (np.bincount(groups, rows.counts * each, size) for each in (1, values))
        return np.asarray(sums / (sizes + shrinkage(groups, values, rows.counts)))

    rewards = rows.rewards - setting_effects(log, rows)
    centre = rows.sampling.average(rewards)
    known, cells = np.unique(keys(rows.task_codes, rows.named_actions), return_inverse=True)
    effects = np.zeros(len(known))
    for _ in range(_SWEEPS):
        levels = shrunk(rows.task_codes, rewards - centre - effects[cells], len(log.task_names))
        effects = shrunk(cells, rewards - centre - levels[rows.task_codes], len(known))

    def predict(rows: Sample, menu: Menu) -> Floats:
        assert menu.actions is not None
        asked = keys(rows.task_codes[:, None], menu.actions)
        places = np.searchsorted(known, asked).clip(max=len(known) - 1)
        own = np.where(known[places] == asked, effects[places], 0)
        return np.asarray(centre + levels[rows.task_codes, None] + own)

    return predict


def _decider(log: LoadedLog, rows: Sample, seed: int) -> Predictor:
    """It allows for time and slots itself."""
    recipe, decider = log.recipe, Decider(seed=seed, auto_refit=False)
    assert recipe is not None
    describe(decider, log.reader.attributes)
    teach(decider, recipe, rows)
    decider.refit()

    def predict(rows: Sample, menu: Menu) -> Floats:
        assert menu.actions is not None
        codes = menu.actions[0] if (menu.actions == menu.actions[0]).all() else menu.actions
        return decider.predict(rows.tasks, log.action_names[codes], context_of(recipe, rows.values))

    return predict


def _bandit(log: LoadedLog, rows: Sample, seed: int) -> Predictor:
    bandit = Bandit(seed=seed, auto_refit=False)
    rewards = rows.rewards - setting_effects(log, rows)
    bandit.learn(rows.tasks.tolist(), log.reader.features(rows), rewards, weights=rows.weights)
    bandit.refit()
    coefficients = bandit.coefficients(log.task_names.tolist())
    return _linear(LinearModel(coefficients.level, coefficients.mean))


def _linear(model: LinearModel) -> Predictor:
    return lambda rows, menu: model.predict(rows.task_codes, menu.features())
