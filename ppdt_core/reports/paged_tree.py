"""A tree of any size as linked pictures that each fit a page, with a map of the whole."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ppdt_core.reports.cards import Card
from ppdt_core.reports.placement import Box, arranged
from ppdt_core.reports.rendering import View
from ppdt_core.reports.svg import tree_chart

_PAGE_WIDTH, _PAGE_ROWS = 1200, 18
_MAP_WIDTH, _MAP_HEIGHT, _MAP_ROW = 1100, 170, 14
_NARROWEST = 1.0  # The map leaves out a node that would be thinner than this many pixels.


class _Step(NamedTuple):
    name: str
    link: str


class _Page(NamedTuple):
    anchor: str
    name: str
    trail: list[_Step]  # the nodes above this page's first, from the tree's root down
    picture: View


class _Cell(NamedTuple):
    """A node on the map."""

    card: Card
    link: str
    x: float
    width: float
    depth: int


class PagedTree:
    """The first page starts at the root. Each node that a page has to fold starts another."""

    def __init__(self, root: Card) -> None:
        self._root = root
        self._boxes: dict[Card, Sequence[Box]] = {}  # by the node that starts the page
        self._ancestors: dict[Card, list[Card]] = {root: []}
        self._links: dict[int, str] = {}
        waiting = deque([root])
        while waiting:
            start = waiting.popleft()
            self._boxes[start] = arranged(start, _PAGE_WIDTH, _PAGE_ROWS)
            for box in self._boxes[start]:
                # A folded node is on two pages. The later one, which has its branches, wins.
                self._links[box.card.number] = f"#{start.anchor}"
                for child in box.children:
                    self._ancestors[child.card] = [*self._ancestors[box.card], box.card]
                if box.is_folded:
                    waiting.append(box.card)

    def link(self, node: int) -> str:
        """A link to the page that shows the node with its branches."""
        return self._links[node]

    def view(self, template: str, colours: Mapping[str, str]) -> View:
        """`template` extends `sections/picture.html`, and `colours` is its legend."""
        pages = [self._page(start) for start in self._boxes]
        return View(template, colours=colours, pages=pages, map=self._map())

    def _page(self, start: Card) -> _Page:
        trail = [_Step(card.name, self.link(card.number)) for card in self._ancestors[start]]
        return _Page(start.anchor, start.name, trail, tree_chart(self._boxes[start], {}))

    def _map(self) -> View:
        cells = list(self._cells(self._root, x=0, width=_MAP_WIDTH, depth=0))
        levels = 1 + max(cell.depth for cell in cells)
        row_height = max(2, min(_MAP_ROW, _MAP_HEIGHT // levels))
        return View(
            "charts/tree_map.svg",
            width=_MAP_WIDTH,
            height=levels * row_height,
            row_height=row_height,
            cells=cells,
        )

    def _cells(self, card: Card, x: float, width: float, depth: int) -> Iterator[_Cell]:
        """The node's cell and those below it. Children divide its width by their weights."""
        yield _Cell(card, self.link(card.number), x, width, depth)
        total = sum(child.weight for child in card.children) or 1
        for child in card.children:
            child_width = width * child.weight / total
            if child_width >= _NARROWEST:
                yield from self._cells(child, x, child_width, depth + 1)
            x += child_width
