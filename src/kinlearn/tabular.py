"""How a result shows itself: in a terminal, in a notebook and as a data frame."""

import html
import importlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from kinlearn.inputs import Floats, InputError

# Enough to see what a result holds, and little enough to stay on one screen.
TEXT_ROWS = 6
HTML_ROWS = 20
SHOWN_COLUMNS = 8
CELL_LENGTH = 40

_BLUE, _ORANGE = "33,102,172", "214,96,38"  # which the colour-blind tell apart


class Tabular:
    """A result that is a table. A subclass gives `_columns`, and may give `_title`.

    A dataclass must say `repr=False`, or its own repr hides this one.
    """

    __slots__ = ()

    def _columns(self) -> Mapping[str, Any]:
        """Each column by name, as lists or one-dimensional arrays of one length."""
        raise NotImplementedError

    def _title(self) -> str:
        """The line above the table."""
        return type(self).__name__

    def to_frame(self, library: Literal["pandas", "polars"] = "pandas") -> Any:
        """The result as a data frame.

        Args:
            library: "pandas" or "polars". It must be installed.
        """
        if library not in ("pandas", "polars"):
            raise InputError(f"library must be 'pandas' or 'polars', not {library!r}")
        try:
            module = importlib.import_module(library)
        except ImportError as error:
            raise ImportError(f"to_frame needs {library}: pip install {library}") from error
        if library == "pandas":
            return module.DataFrame(dict(self._columns()))
        # Polars takes an array of objects for opaque, and needs leave to mix numbers with names.
        columns = {
            name: values.tolist() if getattr(values, "dtype", None) == "O" else values
            for name, values in self._columns().items()
        }
        return module.DataFrame(columns, strict=False)

    def __repr__(self) -> str:
        rows, rest = self._preview(TEXT_ROWS)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        return "\n".join(filter(None, [self._title(), *lines, rest]))

    def _repr_html_(self) -> str:
        (header, *body), rest = self._preview(HTML_ROWS)
        return (
            f"<p><strong>{html.escape(self._title())}</strong></p>"
            f"<table><thead>{_html_row('th', header)}</thead>"
            f"<tbody>{''.join(_html_row('td', row) for row in body)}</tbody></table>"
        ) + f"<p>{rest}</p>" * bool(rest)

    def _preview(self, most_rows: int) -> tuple[list[list[str]], str]:
        """The header and the first rows as text, and a line that says what is left out."""
        columns = self._columns()
        shown = [[name, *columns[name][:most_rows]] for name in list(columns)[:SHOWN_COLUMNS]]
        rows = [[_cell(value) for value in row] for row in zip(*shown, strict=True)]
        length = max(map(len, columns.values()), default=0)
        is_cut = length > most_rows or len(columns) > SHOWN_COLUMNS
        rest = f"... to_frame() has all {length:,} rows and {len(columns):,} columns"
        return rows or [[]], rest * is_cut


def shaded_table(
    header: Sequence[str], labels: Sequence[Sequence[object]], values: Floats, shades: Floats
) -> str:
    """A picture in HTML alone: each row's `labels`, then a blue or orange square for each value.

    The largest of the `shades` in size gets the full colour. Pointing at a square shows its value.
    """

    def square(value: float, shade: float) -> str:
        colour = f"rgba({_BLUE if shade > 0 else _ORANGE},{abs(shade):.2f})"
        return (
            f'<td title="{value:.4g}" style="background:{colour};min-width:1em;padding:2px"></td>'
        )

    count, scaled = len(header) - values.shape[1], shades / (abs(shades).max() or 1.0)
    upright = '<th style="writing-mode:vertical-rl;padding:2px">{}</th>'
    head = _html_cells("th", header[:count]) + "".join(
        upright.format(html.escape(_cell(name))) for name in header[count:]
    )
    body = "".join(
        f"<tr>{_html_cells('td', map(_cell, label))}{''.join(map(square, *row))}</tr>"
        for label, *row in zip(labels, values, scaled, strict=True)
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _html_row(tag: str, cells: list[str]) -> str:
    return f"<tr>{_html_cells(tag, cells)}</tr>"


def _html_cells(tag: str, cells: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells)


def _cell(value: object) -> str:
    if isinstance(value, float) and value != value:
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    text = "" if value is None else str(value)
    text = text if text.isprintable() else ascii(text)
    return text if len(text) <= CELL_LENGTH else text[: CELL_LENGTH - 3] + "..."
