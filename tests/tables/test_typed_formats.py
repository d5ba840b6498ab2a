"""Parquet, workbooks and tables in memory, whose cells have types."""

import subprocess
import sys
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kinlearn.inputs import InputError
from kinlearn.tables import open_table, read_columns, table_path

LARGE = 2**60
IDS = [LARGE + 1, None, LARGE + 2]


def read(source, **options):
    with open_table(source, **options) as table:
        chunk = table.read(["task"], ["reward"])
    return list(zip(chunk.text["task"], chunk.numbers["reward"], strict=True))


def with_tasks(tasks):
    return {"task": tasks, "reward": [1, 2, 3]}


WITH_A_NULL = {
    "polars": lambda: pl.DataFrame(with_tasks(IDS)),
    "lazy": lambda: pl.LazyFrame(with_tasks(IDS)),
    "arrow": lambda: pa.table(with_tasks(IDS)),
    "arrow categories": lambda: pa.table(with_tasks(pa.array(IDS).dictionary_encode())),
    "arrow array": lambda: with_tasks(pa.array(IDS).dictionary_encode()),
    "pandas": lambda: pd.DataFrame(with_tasks(pd.array(IDS, "Int64"))),
    "pandas array": lambda: with_tasks(pd.array(IDS, "Int64")),
    "pandas categories": lambda: pd.DataFrame(with_tasks(pd.Categorical(pd.array(IDS, "Int64")))),
    "bare categories": lambda: with_tasks(pd.Categorical(pd.array(IDS, "Int64"))),
    "relation": lambda: duckdb.from_arrow(pa.table(with_tasks(IDS))),
    "masked": lambda: with_tasks(np.ma.array([IDS[0], 0, IDS[2]], mask=[0, 1, 0])),
    "records": lambda: [
        {"task": IDS[0], "reward": 1},
        {"reward": 2},
        {"reward": 3, "task": IDS[2]},
    ],
}


@pytest.mark.parametrize("kind", WITH_A_NULL)
def test_a_null_is_a_bad_row_and_spoils_no_other(kind):
    table = WITH_A_NULL[kind]()
    with pytest.raises(InputError, match="row 1: task is empty"):
        read(table)
    assert read(table, skip_bad_rows=True) == [(str(IDS[0]), 1), (str(IDS[2]), 3)]


def test_ids_too_long_for_numpy():
    with open_table(pl.DataFrame({"task": pl.Series([2**70, 1], dtype=pl.Int128)})) as table:
        assert table.read(["task"]).text["task"].tolist() == [str(2**70), "1"]


def test_a_masked_reward_is_missing():
    with pytest.raises(InputError, match="row 1: reward has no value"):
        read({"task": ["a", "b"], "reward": np.ma.array([1.0, 0.0], mask=[0, 1])})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (7, "a table is a path"),
        ([1, 2], "a table is a path"),
        (with_tasks("abc"), "lists of one length"),
        (with_tasks({1, 2, 3}), "lists of one length"),
        (with_tasks(np.zeros((3, 2))), "has the shape"),
        (pl.LazyFrame({"a": [1]}).select("b"), "query failed"),
    ],
)
def test_what_is_no_table_gets_one_line(table, message):
    with pytest.raises(InputError, match=message):
        read(table)


def test_a_list_is_not_a_column_name():
    with open_table(with_tasks(IDS)) as table, pytest.raises(InputError, match="`task=` takes one"):
        table.column(["store", "day"], "task")


def test_parquet_with_decimal_ids_and_clashing_names(tmp_path):
    columns = {
        "task": [Decimal("7.000"), Decimal("70.000")],
        "Reward": [9, 9],
        "reward": [Decimal("1.250"), Decimal("2.125")],
        "file_row_number": [5, 5],
    }
    pq.write_table(pa.table(columns), tmp_path / "it's [1]")
    assert read(tmp_path / "it's [1]") == read(columns) == [("7", 1.25), ("70", 2.125)]


def test_a_partitioned_folder_keeps_its_column(tmp_path):
    table = pa.table({"task": ["007", "New York"], "reward": [1, 2]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["task"])
    (tmp_path / "_SUCCESS").touch()
    assert read(tmp_path) == [("007", 1), ("New York", 2)]
    assert read(next(tmp_path.glob("task=007/*"))) == [("007", 1)]
    pq.write_table(table, tmp_path / "task=007" / "whole")
    assert read(tmp_path / "task=007" / "whole") == [("007", 1), ("New York", 2)]


def test_many_parquet_blocks_keep_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr("kinlearn.tables.source.CHUNK_ROWS", 2048)
    pq.write_table(pa.table({"reward": np.arange(30_000)}), tmp_path / "log")
    with open_table(tmp_path / "log") as table:
        chunks = list(table.chunks(numbers=["reward"]))
    assert len(chunks) > 11
    assert all((chunk.numbers["reward"] == chunk.places - 1).all() for chunk in chunks)
    assert chunks[-1].places[-1] == 30_000


def test_a_far_cell_is_refused_before_it_fills_the_memory(tmp_path):
    book = openpyxl.Workbook()
    for row in ["task", "reward"], ["a", 1]:
        book.active.append(row)
    book.active["AV1048576"].number_format = "0.0"
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx") == [("a", 1)]
    book.active["T1048576"] = "x"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="column T and row 1,048,576"):
        read(tmp_path / "book.xlsx")


def test_the_file_behind_a_sheet(tmp_path):
    (tmp_path / "book #1.xlsx").touch()
    assert table_path(f"{tmp_path}/book #1.xlsx#Week #2") == tmp_path / "book #1.xlsx"
    assert table_path({"task": []}) is None


def test_whole_columns_keep_the_types_of_names():
    frame = pd.DataFrame(
        {
            "Task": [17, "17a", "18"],
            "action": [1.0, 2.0, 3.0],
            "size": [1.5, None, 2],
            "weather": ["rain", None, "sun"],
            "zone": pd.Categorical([1, 2, None]),
        }
    )
    columns = read_columns(frame, names=["task", "action"])
    np.testing.assert_array_equal(columns.pop("size"), [1.5, np.nan, 2])
    assert {name: values.tolist() for name, values in columns.items()} == {
        "task": [17, "17a", "18"],
        "action": [1, 2, 3],
        "weather": ["rain", None, "sun"],
        "zone": ["1", "2", None],
    }
    assert type(columns["action"][0]) is int


def test_whole_columns_warn_of_doubts():
    with pytest.warns(UserWarning, match="'Oslo' / 'oslo'"):
        read_columns({"task": ["Oslo", "oslo"]}, names=["task"])


def test_a_dict_needs_no_heavy_library():
    program = (
        "import sys; from kinlearn.tables import read_columns; read_columns({'a': [1]});"
        "assert not {'duckdb', 'narwhals', 'pandas', 'chardet'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
