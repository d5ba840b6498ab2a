"""A Parquet file, or a folder of them that is partitioned as `store=oslo/part-0.parquet`."""

import glob
import os
import re
import tempfile
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kinlearn.inputs import InputError
from kinlearn.tables.cells import Cells
from kinlearn.tables.source import SAMPLE_ROWS, Block, Source

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
    "threads": 1,  # which keeps the rows in order
}
_PLAIN_TYPES = re.compile(r"BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE")


class Parquet(Source):
    format = "Parquet"

    def __init__(self, paths: list[Path]) -> None:
        folder = paths[0].absolute().parent
        files = f"[{', '.join(_literal(glob.escape(str(path.absolute()))) for path in paths)}]"
        stored = set(_run(f"SELECT DISTINCT name FROM parquet_schema({files})")[0])
        keys = {part.split("=")[0] for part in folder.parts if "=" in part}
        # Folders named store=oslo add a column, unless the files hold it themselves.
        is_partitioned = "=" in folder.name and not keys <= stored
        self._rows = (
            f"read_parquet({files}, hive_partitioning = {is_partitioned}, "
            f"hive_types_autocast = false, union_by_name = {len(paths) > 1})"
        )
        names, self._types = _run(f"DESCRIBE FROM {self._rows}")[:2]
        # DuckDB calls the second of `Reward` and `reward` reward_1.
        self.names = [n if n in stored or n in keys else re.sub(r"_\d+$", "", n) for n in names]

    def blocks(self, columns: Collection[int], size: int) -> Iterator[Block]:
        # DuckDB hands NumPy a result only whole, so one scan cuts the columns into small files.
        with tempfile.TemporaryDirectory() as folder:
            _run(
                f"""COPY ({self._query(columns)}) TO {_literal(folder)} (FORMAT parquet,
                ROW_GROUP_SIZE {size}, ROW_GROUPS_PER_FILE 1, DICTIONARY_SIZE_LIMIT 0)"""
            )
            first = 1
            for part in sorted(map(str, Path(folder).iterdir()), key=lambda p: (len(p), p)):
                cells = _run(f"FROM read_parquet({_literal(glob.escape(part))})")
                places = first + np.arange(len(cells[0]))
                first += len(places)
                yield Block(places, dict(zip(columns, cells, strict=False)))

    @cached_property
    def head(self) -> dict[int, Cells]:
        return dict(enumerate(_run(f"{self._query(range(len(self.names)))} LIMIT {SAMPLE_ROWS}")))

    def _query(self, columns: Collection[int]) -> str:
        """Columns go by position, so that no name of the user's enters the query."""
        cells = []
        for column in columns:
            cell, kind = f"#{column + 1}", self._types[column]
            if kind.startswith("DECIMAL"):
                cell = rf"regexp_replace({cell}::VARCHAR, '\.0+$', '')"
            elif not _PLAIN_TYPES.fullmatch(kind):
                cell += "::VARCHAR"
            cells.append(f"{cell} AS c{column}")
        return f"SELECT {', '.join(cells) or 0} FROM {self._rows}"


def _run(query: str) -> list[Cells]:
    """The columns of a query's result, with None for a missing value."""
    import duckdb

    try:
        with _database(os.getpid()).cursor() as connection:
            # Prefetching holds a whole row group, which in a wide file is gigabytes.
            connection.execute("SET enable_progress_bar = 0; SET disable_parquet_prefetching = 1")
            columns = connection.execute(query).fetchnumpy().values()
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        is_sound = isinstance(error, duckdb.OutOfMemoryException | duckdb.BinderException)
        raise InputError(cause if is_sound else f"it is damaged ({cause})") from None
    return [np.array(c.tolist(), object) if np.ma.is_masked(c) else np.asarray(c) for c in columns]


@cache
def _database(process: int) -> Any:
    """One for each process, since it takes longer to start than a block takes to read."""
    import duckdb

    return duckdb.connect(config=_SETTINGS)


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
