"""Turns templates and plain data into HTML pages and SVG files.

Three rules hold in every template:

- A string is always shown as text. Markup in it is escaped, and control characters are spelt out.
- A float is taken for a coordinate and rounded to one decimal. Format any other figure first.
- Line breaks and indentation are only for the template's reader. Next to a tag they are dropped,
  and anywhere else they become one space.
"""

import re
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote

from ppdt_core.exports import colours
from ppdt_core.text import printable

if TYPE_CHECKING:
    from jinja2 import Environment

_LINE_BREAKS = re.compile(r"\n[\n ]*")
_NOT_IN_XML = {0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"}


class View:
    """A template in `templates/`, and the values that it shows.

    A view can be one of another view's values. `{{ chart }}` then draws it in place.
    """

    def __init__(self, template: str, /, **values: object) -> None:
        self.template = template
        self.values = values

    def __html__(self) -> str:
        """Jinja2 calls this for a view inside another, and does not escape the result again."""
        return _render(self, standalone=False)


def document(view: View) -> str:
    """The text of a file: an HTML page, or a chart as an SVG file of its own."""
    text = _LINE_BREAKS.sub("\n", _render(view, standalone=True)).strip()
    text = text.replace(">\n", ">").replace("\n<", "<").replace("\n", " ")
    # As ASCII, the file survives a shell that redirects output in another encoding.
    return text.encode("ascii", "xmlcharrefreplace").decode()


def download_address(chart: View) -> str:
    """A link's target that holds the chart's whole file, so that saving it needs no script."""
    return "data:image/svg+xml," + quote(document(chart), safe="=,:;")


def _render(view: View, *, standalone: bool) -> str:
    return _environment().get_template(view.template).render(view.values, standalone=standalone)


@cache
def _environment() -> "Environment":
    # Most commands make no page, and should not wait for this import when they start.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("ppdt_core.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_shown,
        auto_reload=False,
    )
    environment.globals.update(
        INK=colours.INK, MUTED=colours.MUTED, LINE=colours.LINE, PAPER=colours.PAPER
    )
    return environment


def _as_shown(value: object) -> object:
    """Jinja2 passes the value of every `{{ ... }}` through here, and then escapes it."""
    if hasattr(value, "__html__"):  # a view or a macro's output, whose values have been here
        return value
    if isinstance(value, float):
        return f"{value:.1f}".removesuffix(".0")
    return printable(str(value)).translate(_NOT_IN_XML)
