"""Which rows the models are fitted on, and which they are judged on."""

from dataclasses import replace

import numpy as np

from kinlearn.features.recipe import counted
from kinlearn.inputs import Bools, Floats, InputError, Ints
from kinlearn.offline.evaluation.sample import Sample
from kinlearn.offline.regression import numbered, of_each


def split(
    rows: Sample, share: float, new_tasks: bool, random: np.random.Generator
) -> tuple[Sample, Sample, str]:
    """The rows to fit on, those held out, and how they were chosen in words.

    Rows that are not independent stay together: whole tasks if `new_tasks`, or else whole clusters.
    With times the last to begin are held out, and without them a random `share`.
    """
    if new_tasks:
        rows = replace(rows, cluster_codes=rows.task_codes)
    units, kind = rows.cluster_codes, "tasks" if new_tasks else "clusters"
    if rows.times is not None:
        if units is None:
            units, kind = numbered(rows.times), "times"
        held = rows.counts * _latest(units, rows.times, rows.counts, share, random)[units]
        how = f"the latest {kind}"
    elif units is not None:
        strata = of_each(units, rows.task_codes)
        if new_tasks or (strata[units] != rows.task_codes).any():
            strata = np.zeros_like(strata)
        held, how = rows.counts * hold_out(strata, share, random)[units], f"whole {kind} at random"
    else:
        held, how = _thinned(rows, share, random), "some of each task's at random"
    training, held_out = (
        replace(rows, counts=counts).take(counts > 0) for counts in (rows.counts - held, held)
    )
    if not len(training) or not len(held_out):
        count = rows.counts.sum() if units is None else units.max() + 1
        noun = "row" if units is None else kind[:-1]
        raise InputError(f"the log has only {counted(count, noun)}, too few to hold some out")
    if rows.times is not None and rows.times[held == 0].max() > np.median(rows.times[held > 0]):
        how += ", though the others run on through the same period"
    return training, held_out, how


def hold_out(tasks: Ints, share: float, random: np.random.Generator) -> Bools:
    """A random `share` of each task's rows, rounded at random so that all rows are as likely."""
    counts = np.bincount(tasks)
    wanted = np.floor(share * counts + random.random(len(counts)))
    order = np.lexsort((random.random(len(tasks)), tasks))
    ranks = np.empty(len(tasks), dtype=np.int64)
    ranks[order] = np.arange(len(tasks)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks < wanted[tasks]


def _thinned(rows: Sample, share: float, random: np.random.Generator) -> Floats:
    """How much of each row is held out. A row that stands for many is split as they would be."""
    whole = np.ceil(rows.counts) - 1
    last = (rows.counts - whole) * hold_out(rows.task_codes, share, random)
    return np.asarray(random.binomial(whole.astype(np.int64), share) + last)


def _latest(
    units: Ints, times: Floats, counts: Floats, share: float, random: np.random.Generator
) -> Bools:
    """The units that begin last and hold about `share` of the rows, but never all or none."""
    starts = np.full(units.max() + 1, np.inf)
    np.minimum.at(starts, units, times)
    order = np.lexsort((random.random(len(starts)), -starts))
    sizes = np.cumsum(np.bincount(units, counts)[order])
    held = np.zeros(len(starts), dtype=bool)
    held[order[: 1 + np.abs(sizes[:-1] - share * sizes[-1]).argmin() if len(sizes) > 1 else 0]] = (
        True
    )
    return held
