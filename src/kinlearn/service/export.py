"""The store's log as Parquet."""

import glob
import shutil
import tempfile
from pathlib import Path
from typing import Any

import duckdb
from pydantic_core import to_json

from kinlearn.features.recipe import counted
from kinlearn.offline.logs.rows import Tally
from kinlearn.offline.logs.served import EXPORT_MARK, Served, read_store
from kinlearn.storage.atomic import atomic_write
from kinlearn.storage.stores import STORE_VERSION, StoreAddress

_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "threads": 1}
_TYPES = {str: "VARCHAR", float: "DOUBLE", int: "BIGINT", bool: "BOOLEAN"}
_COLUMNS = {name: _TYPES[kind] for name, kind in Served.__annotations__.items()}
_QUERY = f"""
    COPY (
        SELECT * REPLACE (make_timestamp((time * 1e6)::BIGINT) AS time),
            {STORE_VERSION} AS {EXPORT_MARK}
        FROM read_json($lines, format = 'newline_delimited', columns = {_COLUMNS})
    ) TO $parquet (FORMAT parquet, COMPRESSION zstd)
"""


def export_log(address: StoreAddress, path: Path) -> list[str]:
    """Write a row for each learned reward, and say what was written.

    The rows pass through a file of JSON lines, so that memory does not grow with the log.
    """
    tally = Tally()
    with tempfile.TemporaryDirectory() as folder:
        lines, parquet = Path(folder, "log.jsonl"), Path(folder, "log.parquet")
        with lines.open("wb") as file:
            for row in read_store(address, tally):
                file.write(to_json(row._asdict()) + b"\n")
                tally.rows += 1
        try:
            with duckdb.connect(config=_SETTINGS | {"temp_directory": folder}) as connection:
                connection.execute("SET enable_progress_bar = false")
                connection.execute(
                    _QUERY, {"lines": glob.escape(str(lines)), "parquet": str(parquet)}
                )
        except duckdb.IOException as error:
            raise OSError(f"cannot write {path}: {error}") from None
        with parquet.open("rb") as written, atomic_write(path) as file:
            shutil.copyfileobj(written, file)
    return [f"Wrote {counted(tally.rows, 'row')} to {path}.", *tally.notes]
