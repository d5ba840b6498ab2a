"""The tables of attributes that come with a log."""

from collections.abc import Collection, Sequence

from kinlearn.features.descriptions import Attributes
from kinlearn.features.recipe import in_words
from kinlearn.offline.logs.log import Log
from kinlearn.offline.logs.rows import WARNING
from kinlearn.tables import open_table


def read_attributes(log: Log) -> Sequence[Attributes]:
    found = []
    for kind, source in (("task", log.task_attributes), ("action", log.actions)):
        if source is not None:
            choices = log.features if kind == "action" else [], log.ignore, log.categorical
            with open_table(source, **log._notation()) as table:
                found.append(Attributes.read(table, kind, getattr(log, kind), *choices))
    return found


def account(table: Attributes, logged: Collection[str]) -> str:
    """What the table says, and of how many of the `logged` names."""
    described = len(set(table.names).intersection(logged))
    line = (
        f"Attributes of {described:,} of the {len(logged):,} {table.kind}s in the log: "
        f"{in_words(table.columns) or 'none'}."
    )
    return line if described else f"{WARNING}{line} Are their names spelled the same in both?"
