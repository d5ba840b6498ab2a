"""A whole log in memory, with some of each task's rows set aside."""

import numpy as np

from kinlearn.inputs import Bools, InputError, Ints
from kinlearn.offline.logs.log import Log
from kinlearn.offline.logs.reading import Reader, report
from kinlearn.offline.logs.rows import Rows, Tally

MAX_CELLS = 400_000_000


def load_rows(log: Log, reader: Reader) -> tuple[Rows, list[str]]:
    """The rows, and what was read in words."""
    parts, tallies, cells = [], [], 0
    for shard in reader.shards(log):
        tallies.append(Tally())
        for part in reader.rows(shard, tallies[-1]):
            cells += reader.features(part).size * (
                1 if reader.recipe else reader.most_offered(part)
            )
            if cells > MAX_CELLS:
                raise InputError(
                    f"evaluate holds the log in memory, up to {MAX_CELLS:,} feature values; "
                    "give it fewer files, rows (`where=`) or features"
                )
            parts.append(part)
    notes = report(log, reader, tallies)
    return Rows.joined(parts), notes


def hold_out(tasks: Ints, share: float, random: np.random.Generator) -> Bools:
    """A random `share` of each task's rows, rounded at random so that all rows are as likely."""
    counts = np.bincount(tasks)
    wanted = np.floor(share * counts + random.random(len(counts)))
    order = np.lexsort((random.random(len(tasks)), tasks))
    ranks = np.empty(len(tasks), dtype=np.int64)
    ranks[order] = np.arange(len(tasks)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks < wanted[tasks]
