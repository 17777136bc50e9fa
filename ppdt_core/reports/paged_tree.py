"""A tree of any size as linked pictures that each fit a page, with a map of the whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from ppdt_core.exports.colours import PAPER
from ppdt_core.reports.cards import Card
from ppdt_core.reports.markup import element
from ppdt_core.reports.placement import Box, arranged
from ppdt_core.reports.svg import anchor, drawing

_PAGE_WIDTH, _PAGE_ROWS = 1200, 18
_MAP_WIDTH, _MAP_HEIGHT, _MAP_ROW = 1100, 170, 14
_NARROWEST = 1.0  # pixels; the map leaves out what would be thinner


@dataclass(frozen=True, eq=False)
class _Page:
    boxes: Sequence[Box]
    trail: tuple[Card, ...]  # from the tree's root to this page's


class PagedTree:
    """The style sheet shows the page that the address's fragment names, so no script is needed."""

    def __init__(self, root: Card) -> None:
        self._root = root
        self._pages: list[_Page] = []
        self._homes: dict[int, Card] = {}  # for a node, the root of the page with its branches
        trails: dict[Card, tuple[Card, ...]] = {root: (root,)}
        starts = [root]
        for start in starts:
            boxes = arranged(start, _PAGE_WIDTH, _PAGE_ROWS)
            self._pages.append(_Page(boxes, trails[start]))
            starts += [box.card for box in boxes if box.is_folded]
            for box in boxes:
                self._homes[box.card.number] = start
                trails |= {child.card: (*trails[box.card], child.card) for child in box.children}

    @property
    def has_pages(self) -> bool:
        return len(self._pages) > 1

    def link(self, node: int) -> str:
        return f"#{anchor(self._homes[node])}"

    def pages(self) -> Element:
        return element("div", *map(self._page, self._pages), class_="pages")

    def map(self) -> Element:
        """A row for each level, with each node as wide as its weight, under its parent."""
        cells = list(_cells(self._root, 0, _MAP_WIDTH, 0))
        levels = 1 + max(depth for *_, depth in cells)
        row = max(2, min(_MAP_ROW, _MAP_HEIGHT // levels))
        links = (
            element(
                "a",
                element("title", card.tooltip),
                element("rect", x=x, y=depth * row, width=width, height=row, fill=card.colour),
                href=self.link(card.number),
                tabindex=-1,  # the pages have the same links, in far fewer steps
            )
            for card, x, width, depth in cells
        )
        return element(
            "svg",
            *links,
            viewBox=f"0 0 {_MAP_WIDTH} {levels * row}",
            stroke=PAPER,
            stroke_width=0.6,
            class_="map",
            aria_label="Map of the whole tree",
        )

    def _page(self, page: _Page) -> Element:
        *above, start = page.trail
        steps = [element("a", card.name, href=self.link(card.number)) for card in above]
        trail = element("p", *steps, element("b", start.name), class_="trail")
        picture = element("div", drawing(page.boxes, {}, links=True), class_="picture")
        content = [trail, picture] if above else [picture]
        return element("div", *content, id=anchor(start), class_="page")


def _cells(
    card: Card, x: float, width: float, depth: int
) -> Iterator[tuple[Card, float, float, int]]:
    yield card, x, width, depth
    total = sum(child.weight for child in card.children) or 1
    for child in card.children:
        share = width * child.weight / total
        if share >= _NARROWEST:
            yield from _cells(child, x, share, depth + 1)
        x += share
