"""The frame of every report: a header with the main figures and warnings, and then sections."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ppdt_core.reports.rendering import View, document, download_address


@dataclass(frozen=True)
class Section:
    title: str
    body: View

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")


class Grid(NamedTuple):
    """A table of figures, whose first column names its rows."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def rounded(number: float | None, places: int = 3) -> str:
    return "–" if number is None else f"{number:z.{places}f}"


def figure(chart: View, name: str, caption: str = "") -> View:
    """A chart with a link that saves it. The file's name keeps only the plain letters of `name`."""
    stem = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:60]
    return View(
        "figure.html",
        chart=chart,
        caption=caption,
        file_name=f"{stem}.svg",
        address=download_address(chart),
    )


def report_page(
    *,
    title: str,
    summary: str,
    figures: Mapping[str, str | tuple[str, str]],
    notes: Sequence[str],
    sections: Sequence[Section],
    style: str = "",
) -> str:
    """One HTML file, which runs no script and loads nothing.

    A figure is a text, or a text and a remark such as its interval.
    """
    page = View(
        "report.html",
        title=title,
        summary=summary,
        figures=figures,
        notes=list(dict.fromkeys(notes)),
        sections=sections,
        style=style,
    )
    return document(page)
