"""Raw attributes and context as codes, for a learner that meets new columns as it runs."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeAlias

import numpy as np

from kinlearn.inputs import MAX_MAGNITUDE, Floats
from kinlearn.tables.cells import as_number, name_key

# Numbers with NaN for a gap, or a list of finite floats, text and None.
Values: TypeAlias = Floats | list[float | str | None]
Levels: TypeAlias = list[str | None]  # None is a level that was erased


def _key(text: str) -> str:
    """What the spellings of one level have in common."""
    text = text.strip()
    if text[4:5] == "-" and text[:4].isdecimal():  # Python, NumPy and frames each spell a date
        with suppress(ValueError):
            return datetime.fromisoformat(text).isoformat()
    return text.casefold()


class Vocabulary:
    """The variables met so far. A variable is a column's numbers, or a column's categories.

    A row is coded as one float for each variable: the number, the place of the level, or NaN.
    What passes `most_variables` or `most_levels` is coded as missing, so that coding never fails.
    """

    def __init__(self, most_variables: int, most_levels: int) -> None:
        self.names: list[str] = []
        self.levels: list[Levels | None] = []
        self._most_variables, self._most_levels = most_variables, most_levels
        self._places: dict[tuple[str, bool], int] = {}
        self._codes: list[dict[str, int]] = []

    def __len__(self) -> int:
        return len(self.names)

    @property
    def level_counts(self) -> list[int]:
        """How many levels each variable has, which is 0 for numbers."""
        return [len(levels or ()) for levels in self.levels]

    def places(self, name: str) -> list[int]:
        """The variables of the column `name`."""
        return [place for place in self._variables(name) if place is not None]

    def _variables(self, name: str) -> tuple[int | None, int | None]:
        """That of the column's numbers, and that of its categories."""
        key = name_key(name)
        return self._places.get((key, False)), self._places.get((key, True))

    def code(self, columns: Mapping[str, Values], size: int, *, grow: bool) -> Floats:
        """(size, variables). A column of one value stands for every row.

        Unless `grow`, nothing changes, and what has not been met counts as missing.
        """
        parts = [part for item in columns.items() for part in self._code_column(*item, grow)]
        codes = np.empty((size, len(self.names)))
        codes.fill(np.nan)  # twice as fast as np.full, on the path of every request
        for place, values in parts:
            codes[:, place] = values
        return codes

    def _code_column(self, name: str, values: Values, grow: bool) -> list[tuple[int, Any]]:
        numeric, textual = self._variables(name)
        if isinstance(values, np.ndarray) and textual is None:
            numeric = self._add(name, None) if numeric is None and grow else numeric
            return [] if numeric is None else [(numeric, values)]
        cells = values.tolist() if isinstance(values, np.ndarray) else values
        numbers: dict[Any, float] = {}
        levels: dict[Any, float] = {}
        for cell in dict.fromkeys(cells):
            if cell is None or cell != cell or (text := _as_text(cell)) == "":
                continue
            # 3 and "3" are one value, of the kind that the column already knows it as.
            if textual is not None and _key(text) in self._codes[textual]:
                levels[cell] = self._codes[textual][_key(text)]
            elif not isinstance(cell, str) or (numeric is not None and _is_number(cell)):
                numbers[cell] = as_number(cell)
            elif grow:
                textual = self._add(name, []) if textual is None else textual
                levels[cell] = math.nan if textual is None else self._add_level(textual, text)
        if numbers and numeric is None and grow:
            numeric = self._add(name, None)
        return [
            (place, [known.get(cell, math.nan) for cell in cells])
            for place, known in ((numeric, numbers), (textual, levels))
            if place is not None and known
        ]

    def _add(self, name: str, levels: Levels | None) -> int | None:
        if len(self) == self._most_variables:
            return None
        self._places[name_key(name), levels is not None] = len(self)
        self.names.append(name)
        self.levels.append(levels)
        known = enumerate(levels or ())
        self._codes.append({_key(level): code for code, level in known if level is not None})
        return len(self) - 1

    def _add_level(self, place: int, text: str) -> float:
        levels = self.levels[place]
        if levels is None or len(levels) == self._most_levels:
            return math.nan
        self._codes[place][_key(text)] = len(levels)
        levels.append(text)
        return len(levels) - 1

    def erase_unused(self, codes: Floats) -> None:
        """Forget the text of every level that `codes` lacks. The others keep their codes."""
        for place, levels in enumerate(self.levels):
            used = set(codes[:, place].tolist())
            for code, level in enumerate(levels or ()):
                if levels and level is not None and code not in used:
                    levels[code] = None
                    del self._codes[place][_key(level)]

    def snapshot(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "levels": None if levels is None else list(levels)}
            for name, levels in zip(self.names, self.levels, strict=True)
        ]

    def restore(self, snapshot: list[dict[str, Any]]) -> None:
        for variable in snapshot:
            levels = variable["levels"]
            self._add(variable["name"], None if levels is None else list(levels))


def _as_text(cell: float | str) -> str:
    return cell.strip() if isinstance(cell, str) else f"{cell:.15g}"


def _is_number(text: str) -> bool:
    """As a table would read it, since the column's numbers may have come from one."""
    is_word = text.strip().isalpha() and _key(text) not in ("true", "false")
    return not is_word and abs(as_number(text)) <= MAX_MAGNITUDE
