"""What the commands print: messages and tables."""

import re
import sys
from collections.abc import Collection, Sequence

import typer

_ARGUMENT = re.compile(r"`([a-z_]+)=(?:True)?`|`([a-z_]+)=([^`]+)`")
_OTHER_FLAGS = {"start": "from"}


def with_flags(message: str) -> str:
    """A message of the library, with each argument that it names turned into its flag.

    The library writes `ignore=`, `skip_bad_rows=True` or `thousands="."`, backticks included.
    """

    def flag(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return f"--{_OTHER_FLAGS.get(name, name).replace('_', '-')} {match[3] or ''}".rstrip()

    return _ARGUMENT.sub(flag, message)


def say(*lines: str, err: bool = False) -> None:
    for line in lines:
        typer.echo(_printable(with_flags(line)), err=err)


def show(
    header: Sequence[str],
    rows: Sequence[Sequence[object]],
    caption: str = "",
    highlight: Collection[int] = (),
) -> None:
    """Aligned columns that are never wrapped or cut, so that ids can be copied and searched."""
    if not rows:
        return
    cells = [
        [f"{cell:.4g}" if isinstance(cell, float) else _printable(str(cell)) for cell in row]
        for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if caption:
        say("", caption)
    for place, row in enumerate(cells, -1):
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        typer.echo(typer.style(line, bold=True) if place in highlight else line)


def _printable(text: str) -> str:
    """Users' text with nothing in it that a terminal would obey or could not show."""
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
