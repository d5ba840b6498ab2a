"""Tables in memory: data frames through narwhals, dicts of columns, and lists of records."""

from collections.abc import Collection, Iterator, Mapping, Sequence, Sized
from itertools import chain
from typing import Any

import numpy as np

from kinlearn.inputs import InputError
from kinlearn.tables.cells import Cells
from kinlearn.tables.source import Block, Source


class Frame(Source):
    format = "in memory"
    first_row = 0

    def __init__(self, table: Any) -> None:
        named = _named_columns(table)
        self.names = [str(name) for name, _ in named]
        self._columns = [_as_series(column) for _, column in named]
        lists = all(
            isinstance(c, Sized) and not isinstance(c, str | Mapping) for c in self._columns
        )
        if not lists or len(set(map(len, self._columns))) > 1:
            raise InputError("its columns must be lists of one length")
        kinds = [type(getattr(column, "dtype", None)).__name__ for column in self._columns]
        self.categories = {n for n, kind in enumerate(kinds) if kind.startswith(("Categ", "Enum"))}

    def blocks(self, columns: Collection[int], size: int) -> Iterator[Block]:
        length = max(map(len, self._columns), default=0)
        for start in range(0, length, size):
            cells = {n: _cells(self._columns[n][start : start + size]) for n in columns}
            yield Block(self.first_row + np.arange(start, min(start + size, length)), cells)


def _named_columns(table: Any) -> list[tuple[object, Any]]:
    if isinstance(table, Sequence) and all(isinstance(record, Mapping) for record in table):
        names = dict.fromkeys(chain.from_iterable(table))
        return [(name, [record.get(name) for record in table]) for name in names]
    if hasattr(type(table), "items"):  # a dict, or pandas, whose names may repeat
        return list(table.items())
    import narwhals.stable.v2 as nw

    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        try:
            frame = frame.collect()
        except Exception as error:  # the query's own failure, of any library's class
            raise InputError(f"its query failed: {str(error).splitlines()[0]}") from error
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            "a table is a path, a data frame, a dict of columns or a list of records, "
            f"not {type(table).__name__}"
        )
    return [(column.name, column) for column in frame.iter_columns()]


def _as_series(column: Any) -> Any:
    if isinstance(column, list | tuple | range) or not isinstance(column, Sized):
        return column
    if isinstance(column, np.ndarray):
        return column if column.ndim else None
    import narwhals.stable.v2 as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) or hasattr(series, "categories"):
        return series
    if hasattr(column, "to_pylist"):  # a bare Arrow array
        return column.to_pylist()
    is_ordered = hasattr(column, "__array__") or isinstance(column, Sequence)
    return _as_series(np.asarray(column, dtype=object)) if is_ordered else None


def _cells(column: Any) -> Cells:
    """Missing values are taken out first, since NumPy would make floats of the ids beside them."""
    if isinstance(column, list | tuple | range) or hasattr(column, "categories"):
        return np.fromiter(column, dtype=object, count=len(column))
    if str(column.dtype).endswith("Int128"):  # which NumPy lacks
        return np.array(column.to_list(), dtype=object)
    if hasattr(column, "is_null"):
        missing, present = column.is_null().to_numpy(), column.drop_nulls().to_numpy()
    elif hasattr(column, "mask") and column.ndim == 1:
        missing, present = np.ma.getmaskarray(column), column.compressed()
    else:
        missing, present = np.zeros(1, bool), column
    if present.ndim != 1:
        raise InputError(f"a column has the shape {present.shape}; give each feature its own")
    if present.dtype.kind not in "biufO":
        present = present.astype(str).astype(object)
    if not missing.any():
        return np.asarray(present)
    cells = np.full(len(missing), None)
    cells[~missing] = present
    return cells
