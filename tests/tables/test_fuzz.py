"""Damaged files: every line is used or reported, and nothing but an InputError is raised."""

import gzip
import io
import json
import random
import re
import zipfile
from functools import partial

import pandas as pd
import pytest

from kinlearn.inputs import InputError
from kinlearn.tables import open_table

ROUNDS = 150
SLIPS = ['"', '""', '" ', ",", ";", "\t", " ", "\0", "\\", "'", "%", ".", "-", "é", "\u2028", "{"]
FRAME = pd.DataFrame({"task": ["a", "é", "c"] * 3, "reward": [1.5, 2, 1000] * 3, "at": "1/13/25"})


def read(path, **request):
    with open_table(path, skip_bad_rows=True) as table:
        table.numeric(table.columns)
        chunk = table.read(**request)
    assert all("\n" not in warning for warning in table.warnings)
    return chunk, table


def with_slips(line, rng):
    for _ in range(rng.choice([0, 0, 0, 1, 2])):
        place = rng.choice([rng.randint(0, len(line)), len(line), line.find("note")])
        line = line[:place] + rng.choice([*SLIPS, '"', '"', '"']) + line[place:]
    return line


@pytest.mark.parametrize("form", ["#{0},{0},note", "#{0}\t{0}\tnote", "#{0};{0};note", "json"])
def test_every_line_is_used_or_reported(tmp_path, monkeypatch, form):
    joined = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        monkeypatch.setattr("kinlearn.tables.source.CHUNK_ROWS", rng.choice([1, 3, 1000]))
        if form == "json":
            header, clean = "", [json.dumps({"task": f"#{n}", "reward": n}) for n in range(2, 20)]
        else:
            header = re.sub("#.0.(.).0.", r"task\1reward", form)
            clean = [form.format(n) for n in range(2, 20)]
        lines = [with_slips(line, rng) for line in clean]
        path = tmp_path / str(seed)
        path.write_text("\n".join([header, *lines]), encoding="utf-8")
        chunk, table = read(path, text=["task"], numbers=["reward"], blank_ok=["reward"])
        # Two slips can make a true cell of several lines. That is rare, and the format says it.
        if "several lines" in table.format:
            joined += 1
            continue
        assert len(chunk) + table.bad_rows.count == len(lines), seed
        rows = dict(zip(chunk.places, chunk.numbers["reward"], strict=True))
        for place, (line, original) in enumerate(zip(lines, clean, strict=True), 2):
            assert line != original or rows[place] == place, seed
    assert joined < ROUNDS / 50


def undated(workbook):
    """Without the times at which it was written, so that a seed always does the same damage."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(packed, "w") as new:
        for name in old.namelist():
            content = re.sub(rb"[\d-]{10}T[\d:]{8}Z", b"2025-01-01T00:00:00Z", old.read(name))
            new.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


@pytest.mark.parametrize("writer", ["to_csv", "to_json", "to_excel", "to_parquet", "gzip"])
def test_damaged_bytes_give_one_line(tmp_path, writer):
    path = tmp_path / "log.xlsx"
    options = {"orient": "records"} if writer == "to_json" else {}
    getattr(FRAME, writer.replace("gzip", "to_csv"))(path, index=False, **options)
    pack = {"gzip": partial(gzip.compress, mtime=0), "to_excel": undated}.get(writer, bytes)
    whole = pack(path.read_bytes())
    messages = []
    for seed in range(ROUNDS // 3):
        rng, content = random.Random(seed), bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(content))
            content[place : place + rng.choice([0, 1, 1, 9])] = rng.randbytes(rng.choice([0, 1, 1]))
        path = tmp_path / str(seed)
        path.write_bytes(content)
        try:
            read(path, text=["task"], numbers=["reward"], times=["at"])
        except InputError as error:
            messages.append(str(error))
    assert messages
    assert all(str(tmp_path) in message and "\n" not in message for message in messages)
