"""The frame of every report: a header with the main figures and warnings, and then sections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ppdt_core.reports.rendering import View, document


@dataclass(frozen=True)
class Section:
    title: str
    body: View

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")


def report_page(
    *,
    title: str,
    summary: str,
    figures: Mapping[str, str],
    notes: Sequence[str],
    sections: Sequence[Section],
) -> str:
    """One HTML file, which runs no script and loads nothing."""
    page = View(
        "report.html", title=title, summary=summary, figures=figures, notes=notes, sections=sections
    )
    return document(page)
