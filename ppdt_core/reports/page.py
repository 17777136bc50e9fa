"""What every HTML page is made of. A page runs no script and loads nothing."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from ppdt_core.reports.markup import element

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"

Content = Element | str


def page(title: str, styles: Sequence[str], *body: Element) -> str:
    """`styles` are the paths of style sheets, from this folder."""
    style = Element("style")
    style.text = "".join(files("ppdt_core.reports").joinpath(s).read_text("ascii") for s in styles)
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", title),
        style,
    )
    root = element("html", head, element("body", *body), lang="en")
    text = "<!DOCTYPE html>\n" + tostring(root, encoding="unicode", method="html")
    # As ASCII, the page survives a shell that redirects output in another encoding.
    return text.encode("ascii", "xmlcharrefreplace").decode()


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], style: str) -> Element:
    head = element("tr", *(element("th", heading) for heading in headings))
    body = (element("tr", *(element("td", cell) for cell in row)) for row in rows)
    whole = element("table", element("thead", head), element("tbody", *body), class_=style)
    return element("div", whole, class_="scroll")


def pairs(named: Mapping[str, str], style: str) -> Element:
    items = (element("div", element("dt", k), element("dd", v)) for k, v in named.items())
    return element("dl", *items, class_=style)


def bullets(items: Iterable[Content]) -> Element:
    return element("ul", *(element("li", item) for item in items))


def hint(text: str) -> Element:
    return element("p", text, class_="hint")


def note(text: str) -> Element:
    return element("p", text, class_="note")


def audiences(learned: Mapping[str, Sequence[str]]) -> Element:
    rows = (
        element("div", element("h3", audience), bullets(items or ["nothing"]))
        for audience, items in learned.items()
    )
    return element("div", *rows, class_="audiences")
