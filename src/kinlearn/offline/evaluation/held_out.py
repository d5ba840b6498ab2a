"""A whole log in memory, with some of each task's rows set aside."""

from dataclasses import dataclass

import numpy as np

from kinlearn.inputs import Bools, Floats, InputError, Ints, TaskIndex
from kinlearn.offline.logs.log import Choices, Log, Rows, Tally
from kinlearn.offline.logs.reading import Reader

MAX_CELLS = 400_000_000


@dataclass(frozen=True)
class HeldOut:
    tasks: Ints  # numbered from 0
    features: Floats
    rewards: Floats
    held: Bools
    propensities: Floats | None
    targets: Floats | None
    choices: list[Choices]  # for consecutive runs of rows; empty if the log does not tell


def load_rows(log: Log, reader: Reader, holdout: float, seed: int) -> tuple[HeldOut, list[str]]:
    """The rows, and what was read in words."""
    parts: list[Rows] = []
    tallies, cells = [], 0
    for shard in reader.shards(log):
        tallies.append(Tally())
        for part in reader.rows(shard, tallies[-1]):
            cells += part.features.size + (part.choices.stored_cells if part.choices else 0)
            if cells > MAX_CELLS:
                raise InputError(
                    f"evaluate holds the log in memory, up to {MAX_CELLS:,} feature values; "
                    "give it fewer files, rows (--where) or features"
                )
            parts.append(part)
    notes = reader.report(tallies)
    index = TaskIndex()
    tasks = np.concatenate([index.add(part.tasks.tolist()) for part in parts])
    propensities = [part.propensities for part in parts if part.propensities is not None]
    targets = [part.targets for part in parts if part.targets is not None]
    rows = HeldOut(
        tasks,
        np.concatenate([part.features for part in parts]),
        np.concatenate([part.rewards for part in parts]),
        hold_out(tasks, holdout, np.random.default_rng(seed)),
        np.concatenate(propensities) if propensities else None,
        np.concatenate(targets) if targets else None,
        [part.choices for part in parts if part.choices],
    )
    return rows, notes


def hold_out(tasks: Ints, share: float, random: np.random.Generator) -> Bools:
    """A random `share` of each task's rows, rounded at random so that all rows are as likely."""
    counts = np.bincount(tasks)
    wanted = np.floor(share * counts + random.random(len(counts)))
    order = np.lexsort((random.random(len(tasks)), tasks))
    ranks = np.empty(len(tasks), dtype=np.int64)
    ranks[order] = np.arange(len(tasks)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks < wanted[tasks]
