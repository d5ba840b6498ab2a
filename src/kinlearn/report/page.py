"""One self-contained HTML page from text, tables and figures. All text is escaped."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import TypeAlias

import jinja2
import matplotlib.figure

from kinlearn.report.style import save_figure
from kinlearn.storage.atomic import FilePath, atomic_write


@dataclass(frozen=True)
class TextTable:
    """Rows of cells, shown as `str` gives them. Rows whose index is in `highlight` stand out.

    The first `names` columns are set as text, even where they look like numbers.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    highlight: Sequence[int] = ()
    names: int = 1


@dataclass(frozen=True)
class Figure:
    """A figure from `style.new_figure`. The caption also serves readers who cannot see it."""

    figure: matplotlib.figure.Figure
    caption: str

    def data_url(self) -> str:
        image = io.BytesIO()
        save_figure(self.figure, image, "svg")
        return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


@dataclass(frozen=True)
class Notice:
    """A warning that the reader should not miss."""

    text: str


Block: TypeAlias = str | TextTable | Figure | Notice


@dataclass(frozen=True)
class Section:
    """A heading and its blocks, of which a string is a paragraph."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """`finding` is the answer in a sentence or two. Only the `alerts` come before it."""

    title: str
    finding: str
    sections: Sequence[Section]
    alerts: Sequence[str] = ()

    def write(self, path: FilePath) -> None:
        page = self._render(standalone=True)
        with atomic_write(path) as file:
            file.write(page.encode())

    def for_notebook(self) -> str:
        """The content alone, which takes the notebook's styles."""
        return self._render(standalone=False)

    def _render(self, standalone: bool) -> str:
        templates = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        templates.filters["kind"] = lambda block: type(block).__name__
        templates.tests["figures"] = _mostly_numbers
        source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        return templates.from_string(source).render(vars(self), standalone=standalone)


def write_page(path: FilePath, title: str, finding: str, sections: Sequence[Section]) -> None:
    Page(title, finding, sections).write(path)


def _mostly_numbers(table: TextTable, column: int) -> bool:
    """Whether a column should be set flush right."""
    starts = [str(row[column]).lstrip("+-(")[:1] for row in table.rows if row[column] != ""]
    return column >= table.names and 2 * sum(start.isdigit() for start in starts) > len(starts)
