import bz2
import csv
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kinlearn.inputs import InputError
from kinlearn.tables import byte_lines, open_table, write_csv

COLUMNS = {
    "task": ["007", "NA", "café, bar"],
    "reward": [1.5, 0.25, 3.0],
    "unit_price": [1234.5, -2.0, 0.125],
}
CLEAN = 'task,reward,unit_price\n007,1.5,1234.5\nNA,0.25,-2\n"café, bar",3,0.125\n'
SEMICOLONS = "task;reward;unit_price\n007;1,5;1234,5\nNA;0,25;-2\ncafé, bar;3;0,125\n"


def read(source, **options):
    with open_table(source, **options) as table:
        chunk = table.read(["task"], ["reward", "unit_price"])
    return {name: values.tolist() for name, values in (chunk.text | chunk.numbers).items()}


def write_parquet(frame, path):
    frame.to_parquet(path, row_group_size=2048)


@pytest.fixture(params=[1, 1000], ids=["row by row", "one chunk"])
def path(request, tmp_path, monkeypatch):
    monkeypatch.setattr("kinlearn.tables.source.CHUNK_ROWS", request.param)
    return tmp_path / "log [1].data"


SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "separate accents": CLEAN.replace("é", "e\u0301").encode(),
    "spaces": CLEAN.replace(",", ", ").replace(",  ", ", ").replace("\n", "\n ").encode(),
    "decimal commas": SEMICOLONS.encode(),
    "tabs": SEMICOLONS.replace(";", "\t").encode(),
    "title": ("Sales,,\nExported by,till 4,\n\n" + CLEAN).encode(),
    "separator line": ("sep=;\n" + SEMICOLONS).encode(),
    "empty rows": (CLEAN.replace("\nNA", "\n\n  \n,,\nNA") + ",,\n\n").encode(),
    "empty column": CLEAN.replace("\n", ",\n").encode(),
    "index column": ("," + CLEAN.replace("\n", "\n0,", 3)).encode(),
    "header as words": CLEAN.replace("task,reward,unit_price", "TASK ,Reward,Unit Price").encode(),
    "typographic minus": CLEAN.replace("-", "\u2212").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "title with commas": ("# exported today, all stores, from the till\n" + CLEAN).encode(),
    "titles with commas": ("Sales, May\nOslo, Norway\nBy A, B\n" + SEMICOLONS).encode(),
    "unnamed column": SEMICOLONS.replace(";", ";7;").replace(";7;", ";;", 2).encode(),
    "unnamed last column": CLEAN.replace("\n", ",x\n").replace(",x", ",", 1).encode(),
    "separator after the header": CLEAN.replace("\n", ",\n", 1).encode(),
    "separator after the rows": CLEAN.replace("\n", ", \n").replace(", \n", "\n", 1).encode(),
    "aligned": CLEAN.replace("\n", "\n0,   ", 3).replace("task", "n,task").encode(),
    "mixed endings": CLEAN.replace("\n", "\r\n", 2).encode(),
    "quoted word": CLEAN.replace("\n", ',"Big" sale\n').encode(),
    "notes of two lines": CLEAN.replace("\n", ',"one, two\nthree"\n').encode(),
    "no-break space": CLEAN.replace("café, bar", "café,\xa0bar").encode(),
    "json array": pd.DataFrame(COLUMNS).to_json(orient="records", indent=2).encode(),
    "json lines": pd.DataFrame(COLUMNS).to_json(orient="records", lines=True).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(path, form):
    path.write_bytes(SAVED[form])
    assert read(path) == COLUMNS


def test_a_zip_of_one_table(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("log.csv", CLEAN)
    assert read(path) == COLUMNS


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_and_workbooks(path, pack):
    plain = path.with_name("plain.xlsx")
    pd.DataFrame(COLUMNS).to_excel(plain, startrow=2, startcol=1, index=False)
    path.write_bytes(pack(plain.read_bytes()))
    assert read(path) == COLUMNS
    write_parquet(pd.DataFrame(COLUMNS), plain)
    path.write_bytes(pack(plain.read_bytes()))
    assert read(path) == COLUMNS


def test_parquet_keeps_order_long_ids_and_odd_names(tmp_path, monkeypatch):
    monkeypatch.setattr("kinlearn.tables.source.CHUNK_ROWS", 3000)
    ids = 2**60 + np.arange(10_000)
    name = 'a"; DROP {x}'
    write_parquet(pd.DataFrame({"task": ids, name: [np.nan, *range(9999)]}), tmp_path / "log")
    with open_table(tmp_path / "log") as table:
        chunk = table.read(["task"], [name], blank_ok=[name])
    assert chunk.text["task"].tolist() == [str(task) for task in ids]
    np.testing.assert_array_equal(chunk.numbers[name], [np.nan, *range(9999)])


def test_one_of_several_sheets_must_be_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame(COLUMNS)[:2].to_excel(book, sheet_name="May")
        pd.DataFrame(COLUMNS).to_excel(book, sheet_name="June")
    with pytest.raises(InputError, match="May, June"):
        read(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx#June") == COLUMNS


def test_frames():
    assert read(pd.DataFrame(COLUMNS, index=[5, 3, 9])) == read(COLUMNS) == COLUMNS
    assert read(COLUMNS | {"task": np.array([17.0, 2.5, 3.0])})["task"] == ["17", "2.5", "3"]
    with pytest.raises(InputError, match="row 1: task is empty"):
        read(pd.DataFrame(COLUMNS | {"task": pd.array([1, None, 2], dtype="Int64")}))
    with pytest.raises(InputError, match="one length"):
        read(COLUMNS | {"task": ["a"]})


@pytest.mark.parametrize(
    "garbled", [b"\xff\x00\x81?", b"b,x,1", b'b,"1,2', b"b,1,2,3", b"b,1e200,1"]
)
def test_a_garbled_third_line_and_a_last_cut_short(path, garbled):
    path.write_bytes(b"task,reward,unit_price\na,1,2\n" + garbled + b"\nc,3,4\nd,5,6\ne,7")
    with pytest.raises(InputError, match="line 3: "):
        read(path)
    with open_table(path, skip_bad_rows=True) as table:
        chunk = table.read(["task"], ["reward"])
    assert chunk.text["task"].tolist() == ["a", "c", "d"]
    assert chunk.where(1).endswith("line 4")
    assert table.bad_rows.count == 2


def test_garbled_json_lines(path):
    row = '{"task": 7, "reward": true, "unit_price": 2}\n'
    path.write_text(row * 2 + "{oops\n" + row + row[:20])
    with pytest.raises(InputError, match="line 3: "):
        read(path)
    assert read(path, skip_bad_rows=True) == {
        "task": ["7"] * 3,
        "reward": [1] * 3,
        "unit_price": [2] * 3,
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"task,reward,unit_price\n", "no rows"),
        (CLEAN.replace("reward", "rewards").encode(), "no column 'reward' .is it 'rewards'"),
        (CLEAN.replace("unit_price", "reward").encode(), "2 columns 'reward'"),
        (CLEAN.replace("0.125", '"1,5"').encode(), "line 4: unit_price holds '1,5'"),
        ((CLEAN + "Total,4.75,1232.625\n").encode(), "line 5: .*totals"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (b"ARROW1\0\0\xff\xff", "not text, Parquet or a workbook"),
        (CLEAN.replace("é", "e").encode("utf-16-le"), "give `encoding=`"),
        (b"PAR1 and no more", "damaged"),
        (b'[{"task": 1}, 2]', "record 2 is not a JSON object"),
        (b'[{"task": 1},\n{"task"', "not valid JSON .*line 2"),
    ],
)
def test_what_cannot_be_read_gets_one_line(tmp_path, content, message):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(InputError, match=message) as error:
        read(tmp_path / "log")
    assert "\n" not in str(error.value)


def test_numbers_are_told_from_categories():
    columns = {
        "slip": ["1", "2", "oops", "NA", "NA"],
        "money": ["$1,200"] * 5,
        "postcode": ["01234", "90210", "10001", "10002", "10003"],
        "country": ["NA", "NA", "NA", "FR", "1"],
    }
    with open_table(columns) as table:
        assert table.numeric(table.columns) == ["slip", "money"]
        assert table.matching(["*O*Y", "slip"]) == ["money", "country", "slip"]


def is_plain_text(cell):
    """False if a line before its last looks like a row, which makes the quote a likely slip."""
    rows = [line.split(",") for line in cell.split("\n")[:-1] if "," in line]
    return not any(part.replace(" ", "").isdigit() for row in rows for part in row)


ids = st.text(st.sampled_from('ab7 ,"\né'), min_size=1).map(str.strip).filter(bool)
ids = ids.filter(is_plain_text)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(ids, st.floats(-1e9, 1e9)), min_size=1, max_size=6), st.integers(1, 4))
@example(rows=[("é\n,,,,7,", 1e-7), (",\n,,,,a", -3.25)], chunk_rows=4)
def test_what_is_written_is_read_back(tmp_path_factory, rows, chunk_rows):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    rows = [("plain", 0.5)] * 3 + rows
    write_csv(path, ["task", "reward"], rows)
    with pytest.MonkeyPatch.context() as patch, open_table(path) as table:
        patch.setattr("kinlearn.tables.source.CHUNK_ROWS", chunk_rows)
        chunk = table.read(["task"], ["reward"])
    assert list(zip(chunk.text["task"], chunk.numbers["reward"], strict=True)) == rows


def test_written_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "out.csv", ["=head"], [["=1+1"], [" @x"], ["-a"], ["-5"], [-1.5], ["007"]])
    with (tmp_path / "out.csv").open() as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=head", "'=1+1", "' @x", "'-a", "-5", "-1.5", "007"]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("later", ["ok", '27" tv', 'tv of 27"', '"quoted"'])
def test_a_stray_quote_takes_no_later_row(path, separator, later):
    rows = ["task,reward,note", "a,1,ok", 'b,2,"big sale', "c,3,ok", f"d,4,{later}", "e,5,ok"]
    path.write_text("\n".join(rows).replace(",", separator))
    with open_table(path) as table, pytest.raises(InputError, match="line 3: a quote"):
        table.read(["task"])
    with open_table(path, skip_bad_rows=True) as table:
        assert "".join(table.read(["task"]).text["task"]) == "acde"
    assert table.bad_rows.count == 1


def test_lines_are_counted_through_blanks_and_long_cells(path):
    path.write_text(
        'Title\n\ntask,note,reward\n\na,"1 High St, Leeds\n\nYork, UK",1\n,,\nb,x,oops\n'
    )
    with open_table(path) as table, pytest.raises(InputError, match="line 9: reward holds 'oops'"):
        table.read(["task"], ["reward"])
    assert "below 1 row of title" in table.format


@pytest.mark.parametrize(
    "text",
    [
        "Made on Monday, all stores, from the till\nstore,offer,sales\nA,x,1\nA,y,2\n",
        "store,offer,sales\nA,x,\nA,y,oops\nA,x,1\nB,x,2\nB,y,3\nA,y,4\nA,x,5\nA,y,4\nA,x,5\n",
        "store,offer,sales\nA,x,NA\nB,y,2\nC,z,3\nD,w,4\n",
        "store,offer,sales\nA,x,about 3\nA,y,2\nB,x,3\nB,y,4\n",
        "store,offer,sales\nA,x,1\nstore,offer,sales\nB,y,3\nB,y,4\n",
        "store,offer,sales\n{3F25-04E0},x,1\n{3F25-04E0},y,2\n{77B1-9C0D},y,2\n",
        "store,offer,sales\n,,EUR\nA,x,1\nA,y,2\n",
        "Offers,May,\nstore,offer,sales\nA,x,high\nA,y,low\n",
        "Region,North\nYear,2025\n\nstore,offer,sales\nA,x,1\nA,y,2\nB,y,2\n",
    ],
)
def test_the_header_is_found_whatever_its_names(tmp_path, text):
    (tmp_path / "log").write_text(text)
    with open_table(tmp_path / "log") as table:
        assert table.columns == ["store", "offer", "sales"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_a_first_accent_far_into_the_file(tmp_path, encoding):
    text = "task,note\n" + f"plain,{'x' * 500}\n" * 3000 + "Zürich,x\n"
    (tmp_path / "log").write_bytes(text.encode(encoding))
    with open_table(tmp_path / "log") as table:
        assert table.read(["task"]).text["task"].tolist() == ["plain"] * 3000 + ["Zürich"]


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_cell_may_hold_a_whole_document(path, quote):
    path.write_text(f"task,prompt\na,{quote}{'x' * 200_000}{quote}\nb,y\n")
    with open_table(path) as table:
        assert table.read(["task"]).text["task"].tolist() == ["a", "b"]


@pytest.mark.parametrize("late", ["1_0", "0x10", "NaN", "1e999", "", "1,5"])
def test_the_quick_way_with_numbers_passes_no_slip(path, late):
    rows = [
        "task;reward;unit_price",
        *["a; 0.5;1e-3"] * 8,
        " ;;",
        f"b;{late};1.250",
        "c;$2.5;1.250",
    ]
    path.write_text("\n".join(rows))
    with pytest.raises(InputError, match="line 11: reward"):
        read(path)
    table = read(path, skip_bad_rows=True)
    assert (table["reward"], table["unit_price"]) == ([0.5] * 8 + [2.5], [0.001] * 8 + [1.25])


def test_another_encoding_can_be_named(tmp_path):
    (tmp_path / "log").write_bytes(CLEAN.replace("café", "кафе").encode("cp1251"))
    assert read(tmp_path / "log", encoding="cp1251")["task"][2] == "кафе, bar"
    with pytest.raises(InputError, match="line 4: task holds bytes"):
        read(tmp_path / "log", encoding="utf-8")
    with pytest.raises(InputError, match="`encoding=` must"):
        read(tmp_path / "log", encoding="zip")


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("kinlearn.tables.files.MAX_LINE_LENGTH", 1000)
    (tmp_path / "log").write_bytes(gzip.compress(b"a" * 500_000))
    for reader in read, lambda path: list(byte_lines(path)):
        with pytest.raises(InputError, match="a line passes the limit"):
            reader(tmp_path / "log")


def test_a_zip_with_a_password(tmp_path):
    with zipfile.ZipFile(tmp_path / "log", "w") as archive:
        archive.writestr("log.csv", CLEAN)
        archive.filelist[0].flag_bits |= 1
    with pytest.raises(InputError, match="password"):
        read(tmp_path / "log")


def test_a_word_in_the_first_row_does_not_make_it_the_header(path):
    path.write_text("action,price,kind\nA,TBD,drink\nB,4.25,food\nC,3,food\n")
    with open_table(path) as table:
        assert table.columns == ["action", "price", "kind"]
