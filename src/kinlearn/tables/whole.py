"""A whole table at once, for learners that take tables in their own calls."""

import warnings
from collections.abc import Sequence

import numpy as np

from kinlearn.tables.cells import Cells
from kinlearn.tables.opening import TableLike, open_table


def read_columns(
    table: TableLike,
    names: Sequence[str] = (),
    numbers: Sequence[str] = (),
    times: Sequence[str] = (),
    others: Sequence[str] | None = None,
) -> dict[str, Cells]:
    """The columns of a table, under the spellings that they were asked for.

    Args:
        table: A path, a data frame, a dict of columns or a list of records.
        names: Columns that give objects: integers stay integers, and the rest is text.
        numbers: Columns that give floats.
        times: Columns of dates, times or numbers, which give seconds.
        others: Columns that may have missing values; by default, all that remain. Each gives
            floats with NaN if it holds numbers, and otherwise objects: text or None.
    """
    with open_table(table) as opened:
        if others is None:
            taken = {opened.column(name) for name in (*names, *numbers, *times)}
            others = [name for name in opened.columns if name not in taken]
        numeric = opened.numeric(others)
        categories = [name for name in others if name not in numeric]
        blank_ok = set(others) - {*names, *numbers, *times}
        rows = opened.read([*names, *categories], [*numbers, *numeric], blank_ok, times, names)
    for warning in opened.warnings:
        warnings.warn(warning, stacklevel=3)
    columns: dict[str, Cells] = {**rows.text, **rows.numbers}
    for name in blank_ok.intersection(categories):
        blank = columns[name] == ""
        columns[name][blank] = None
        if blank.all():
            columns[name] = np.full(len(rows), np.nan)
    return {name: columns[name] for name in (*names, *numbers, *times, *others)}
