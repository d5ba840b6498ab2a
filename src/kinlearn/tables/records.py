"""Tables of JSON objects: one on each line, or all in one array."""

import json
from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any

from kinlearn.inputs import InputError
from kinlearn.tables.files import Text
from kinlearn.tables.frames import Frame
from kinlearn.tables.source import SAMPLE_ROWS, Block, Source

# An array is parsed whole, into about six times its size.
MAX_ARRAY_CHARACTERS = 2**27


class JsonLines(Source):
    format = "JSON Lines"
    unit = "line"

    def __init__(self, text: Text) -> None:
        self._text = text
        records = filter(None, map(parse_record, next(text.batches(SAMPLE_ROWS))))
        self.names = list(dict.fromkeys(chain.from_iterable(records)))
        if not self.names:
            raise InputError("it is not JSON Lines; write one whole JSON object on each line")

    def blocks(self, columns: Collection[int], size: int) -> Iterator[Block]:
        first = 1
        for lines in self._text.batches(size):
            parsed = {n: parse_record(line) for n, line in enumerate(lines, first) if line.strip()}
            first += len(lines)
            records = {place: record for place, record in parsed.items() if record is not None}
            self.late_names = set(self.late_names).union(*records.values()) - set(self.names)
            rows = {place: list(map(record.get, self.names)) for place, record in records.items()}
            block = Block.from_rows(rows, columns)
            block.faults = dict.fromkeys(parsed.keys() - rows, "it is not one whole JSON object")
            yield block


class JsonArray(Frame):
    format = "a JSON array"
    unit = "record"
    first_row = 1

    def __init__(self, text: Text) -> None:
        pieces, length = [], 0
        for piece in text.pieces():
            pieces.append(piece)
            if (length := length + len(piece)) > MAX_ARRAY_CHARACTERS:
                raise InputError(
                    f"it passes the limit of {MAX_ARRAY_CHARACTERS:,} characters for a JSON "
                    "array; write one object on each line"
                )
        try:
            records = json.loads("".join(pieces))
        except (ValueError, RecursionError) as error:
            raise InputError(f"it is not valid JSON ({error})") from None
        for place, record in enumerate(records, 1):
            if not isinstance(record, dict):
                raise InputError(f"record {place} is not a JSON object")
        super().__init__(records)


def parse_record(line: str | bytes) -> dict[str, Any] | None:
    """The JSON object on a line, or None if there is none."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None
