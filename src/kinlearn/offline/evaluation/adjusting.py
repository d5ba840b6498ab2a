"""What moves the reward whatever the action: the time, the slot and the context."""

from collections.abc import Collection

import numpy as np

from kinlearn.features.columns import Column
from kinlearn.inputs import Floats
from kinlearn.offline.doubts import as_covariates, common_actions
from kinlearn.offline.evaluation.sample import LoadedLog, Sample, is_fixed_by
from kinlearn.offline.periods import cycles_of
from kinlearn.offline.regression import Matrix, indicators, numbered, side_by_side, within_tasks


def setting(rows: Sample) -> Matrix:
    """0/1 columns for each period but the last, and each slot or part of a cycle but the first."""
    blocks = [np.zeros((len(rows), 0))]
    if rows.periods is not None and rows.times is not None:
        blocks.append(indicators(numbered(-rows.periods))[:, 1:])
        cycles = cycles_of(rows.times, rows.decisions).values()
        blocks += [indicators(c)[:, 1:] for c in cycles if not is_fixed_by(rows.periods, c)]
    if rows.slots is not None:
        blocks.append(indicators(numbered(rows.slots))[:, 1:])
    return side_by_side(blocks)


def covariates(log: LoadedLog, rows: Sample, without: Collection[str] = ()) -> Matrix:
    """The setting, and the context but for the columns named."""
    context: list[Column] = log.recipe.context if log.recipe else []
    blocks = [as_covariates(c, rows.values[c.name]) for c in context if c.name not in without]
    return side_by_side([setting(rows), *blocks])


def setting_effects(log: LoadedLog, rows: Sample) -> Floats:
    """What each row's period and slot add to its reward, over the last period and the first slot.

    They are fitted together with the actions, since the mix of actions may change over time.
    """
    columns = setting(rows)
    if not columns.shape[1]:
        return np.zeros(len(rows))
    if rows.action_codes is None:
        features = log.logged(rows).features()[:, 0]
        actions = features - features.mean(axis=0)
    else:
        actions = indicators(common_actions(rows.action_codes, rows.counts)[0] + 1)
    design, own = side_by_side([actions, columns]), actions.shape[1]
    fit = within_tasks(design, rows.rewards, rows.counts, rows.task_codes, exact=own)
    # Effects that chance could give are left in. Then rewards of 0 and 1 stay so for the models.
    without = within_tasks(side_by_side([actions]), rows.rewards, rows.counts, rows.task_codes, own)
    saved, freedom = (without.squares / fit.squares - 1) * rows.counts.sum(), columns.shape[1]
    if saved < freedom + 3 * np.sqrt(2 * freedom):
        return np.zeros(len(rows))
    return np.asarray(columns @ fit.coefficients[own:])
