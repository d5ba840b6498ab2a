"""Text that is read as it stands, but that its owner may have meant otherwise."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from kinlearn.tables.cells import is_missing

# Fewer different quantities than this may well be categories, such as 4G and 5G.
MANY_QUANTITIES = 10

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_TOTAL = re.compile(r"(.+\W)?(sub-?)?totals?:?|(sub-?)?totals?\W.+", re.IGNORECASE)
_SUMMARIES = {"sum", "average"}  # which may well be levels of a category
_SHORTENED_ID = re.compile(r"\d[.,]\d{1,5}E\+\d\d")
_QUANTITY = re.compile(r"[-+<>~]?\d+([.,]\d{3})*([.,]\d+)? ?[^\d\s]{0,10}")


def listed(names: Iterable[str], most: int = 12) -> str:
    """Names for a message of one line."""
    shown = [name if name.isprintable() and len(name) < 60 else ascii(name[:60]) for name in names]
    return ", ".join(shown[:most]) + f" and {len(shown) - most:,} more" * (len(shown) > most)


def spelling_key(text: str) -> str:
    """What `Rain` and `rain.`, or `17` and `17.0`, have in common."""
    text = " ".join(unicodedata.normalize("NFKC", _ungarbled(text)).casefold().split())
    if not text.isprintable():  # as with a space of no width
        text = "".join(filter(str.isprintable, text))
    text = text.removesuffix(".") or text
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def about_text(values: Collection[str], is_category: bool) -> Iterator[str]:
    """Doubts about the different values of a column, each to follow the column's name."""
    spellings = defaultdict(list)
    for value in values:
        spellings[spelling_key(value)].append(value)
    if alike := sorted(sorted(group) for group in spellings.values() if len(group) > 1):
        groups = [" / ".join(repr(value[:60]) for value in group[:6]) for group in alike[:3]]
        more = f" and {len(alike) - 3:,} more" * (len(alike) > 3)
        yield f"has names that look alike and are kept apart: {'; '.join(groups)}{more}"
    if garbled := sorted(value for value in values if _ungarbled(value) != value):
        yield f"has garbled accents, as when a file mixes two encodings: {listed(garbled, 3)}"
    totals = [v for v in values if "otal" in v.lower() and _TOTAL.fullmatch(v)]
    if totals := sorted(
        totals + [v for v in values if v.lower() in _SUMMARIES and not is_category]
    ):
        yield f"has names that look like totals, whose rows count as data: {listed(totals, 6)}"
    if shortened := sorted(filter(_SHORTENED_ID.fullmatch, values)):
        yield f"has long ids that a spreadsheet rounded, and so merged: {listed(shortened, 3)}"
    present = [value for value in values if not is_missing(value)] if is_category else []
    quantities = sorted(filter(_QUANTITY.fullmatch, present))
    odd = sorted(value for value in present if not value.replace(".", "", 1).isdecimal())
    if odd and len(quantities) >= max(MANY_QUANTITIES, len(present) / 2):
        example = next((value for value in odd if not _QUANTITY.fullmatch(value)), odd[0])
        yield (
            f"is read as {len(present):,} categories, since it has values such as "
            f"{example[:60]!r}; if it holds numbers, write them without words or units"
        )


def _ungarbled(text: str) -> str:
    """`Zürich` for `ZÃ¼rich`, which is UTF-8 that was read as Windows-1252."""
    if not text.isascii():
        with suppress(UnicodeError):
            return text.encode("cp1252").decode()
    return text
