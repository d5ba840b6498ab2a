"""Users' tables in and out: one streaming reader, and a CSV writer that is safe to open."""

from kinlearn.tables.cells import Texts, as_text, name_key
from kinlearn.tables.chunk import BadRows, Chunk
from kinlearn.tables.doubts import listed, spelling_key
from kinlearn.tables.files import byte_lines, open_bytes, reading
from kinlearn.tables.opening import TableLike, open_table, table_path
from kinlearn.tables.records import parse_record
from kinlearn.tables.table import Table
from kinlearn.tables.whole import read_columns
from kinlearn.tables.writing import write_csv

__all__ = [
    "BadRows",
    "Chunk",
    "Table",
    "TableLike",
    "Texts",
    "as_text",
    "byte_lines",
    "listed",
    "name_key",
    "open_bytes",
    "open_table",
    "parse_record",
    "read_columns",
    "reading",
    "spelling_key",
    "table_path",
    "write_csv",
]
