"""What one cell means, as text or as a number, whichever format it came from."""

import math
import re
import unicodedata
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Cells: TypeAlias = NDArray[Any]
Texts: TypeAlias = NDArray[np.object_]

# In a column of numbers only. In a column of text, NA is Namibia.
_NO_NUMBER = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "\\n"}
_NO_VALUE_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
_TRUTH = {"true": 1.0, "false": 0.0}
# Numbers where a number is asked for, and otherwise categories.
_ANSWERS = _TRUTH | dict.fromkeys(["yes", "y", "t"], 1.0) | dict.fromkeys(["no", "n", "f"], 0.0)
_INTEGER = re.compile(r"-?\d+")
_PADDED_CODE = re.compile(r"0\d+")
CURRENCY = re.compile(r"[a-z]{0,2}\$|[€£¥₹₩₽₺₪]|kr\.?|zł|kč|usd|eur|gbp|chf|jpy|cad|aud|[sn][eo]k")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands} '\u2019])\d{{3}}(?:(?P=gap)\d{{3}})*"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (decimal == ".")
    return re.compile(
        rf"(?P<bracket>\()?(?P<sign>[-+]?)(?:(?:{CURRENCY.pattern}) ?(?P<inner_sign>-?))?"
        rf"(?=[{decimal}]?\d)(?P<whole>{grouped}{indian}|\d*)(?:[{decimal}](?P<fraction>\d*))?"
        rf"(?:e(?P<power>[-+]?\d{{1,4}}))? ?(?:(?P<percent>%)|{CURRENCY.pattern})?"
        r"(?(bracket)\)|(?P<late_sign>-)?)"
    )


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def tidy(text: str) -> str:
    """Typed text without the differences that its typist cannot see."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")
    return text.strip()


def name_key(name: str) -> str:
    """What two spellings of one column name have in common: `Unit Price` is `unit_price`."""
    return "_".join(tidy(name).casefold().split())


def as_text(cell: object) -> str:
    """A missing value is empty, and 17.0, as spreadsheets and data frames hold 17, is "17"."""
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, Decimal) and cell == cell.to_integral_value():
        return f"{cell.to_integral_value():f}"
    return "" if type(cell).__name__ in _NO_VALUE_TYPES else str(cell)


def as_texts(cells: Cells, typed: bool = False) -> Texts:
    """Each cell as text, tidied if a person may have `typed` it."""
    values = cells.tolist()
    if not set(map(type, values)) <= {str, int, type(None)}:
        values = list(map(as_text, values))
    # Converting each distinct value once is quicker, and equal ids then share their memory.
    texts = {value: value if type(value) is str else as_text(value) for value in set(values)}
    if typed:
        texts = {value: tidy(text) for value, text in texts.items()}
    return np.fromiter(map(texts.__getitem__, values), dtype=object, count=len(values))


def with_integers(texts: Texts, cells: Cells) -> Texts:
    """`texts`, with an integer wherever the cell that gave the text was a whole number."""
    if cells.dtype.kind in "iu":
        return cells.astype(object)
    names = (
        text if isinstance(cell, str) or not _INTEGER.fullmatch(text) else int(text)
        for text, cell in zip(texts, cells.tolist(), strict=True)
    )
    return np.fromiter(names, dtype=object, count=len(texts))


def is_missing(cell: object) -> bool:
    return as_text(cell).strip().lower() in _NO_NUMBER


def plain(text: str, decimal: str) -> str:
    """`text` as `float` should see it. What it would misread is spoiled, so that it fails."""
    text = text.replace("_", "?")
    return text if decimal == "." else text.replace(".", "?").replace(",", ".")


def as_number(cell: Any, decimal: str = ".") -> float:
    """A cell as a number, or NaN where it is none. `decimal` is the mark before a fraction."""
    try:
        return float(plain(cell, decimal) if isinstance(cell, str) else cell)
    except (TypeError, ValueError, OverflowError):
        if not isinstance(cell, str):
            return math.nan
    text = tidy(cell).lower().replace("\u2212", "-")
    if not (parts := _NUMBERS[decimal].fullmatch(text)):
        return _ANSWERS.get(text, math.nan)
    whole = parts["whole"] if parts["whole"].isdecimal() else re.sub(r"\D", "", parts["whole"])
    power = int(parts["power"] or 0) - 2 * bool(parts["percent"])
    size = float(f"{whole}.{parts['fraction'] or ''}e{power}")
    return (
        -size if parts["bracket"] or "-" in parts.group("sign", "inner_sign", "late_sign") else size
    )


def decimal_marks(cell: object) -> str:
    """The decimal marks with which a cell is a number: "," for 1,5 and both for 1.250 or 7."""
    return "".join(mark for mark in ".," if not math.isnan(as_number(cell, mark)))


def hold_numbers(cells: Cells) -> bool:
    """Whether a column is meant as numbers, so that a slip in it is an error and not a category."""
    if cells.dtype.kind in "biuf":
        return True
    texts = [text.lower() for text in as_texts(cells, typed=True) if not is_missing(text)]
    if any(map(_PADDED_CODE.fullmatch, texts)):
        return False
    numbers = {t for t in set(texts) if t in _TRUTH or (t not in _ANSWERS and decimal_marks(t))}
    return 2 * sum(text in numbers for text in texts) > len(texts)
