"""A tree as an SVG picture."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ppdt_core.exports.colours import LINE, MUTED, PAPER, tint
from ppdt_core.exports.wording import counted, shortened
from ppdt_core.model.forest import Forest
from ppdt_core.reports.cards import class_colours, tree_cards
from ppdt_core.reports.placement import (
    COLUMN_GAP,
    DETAIL_SIZE,
    HEADING_SIZE,
    PADDING,
    Box,
    arranged,
    text_width,
)
from ppdt_core.reports.rendering import View, document
from ppdt_core.text import printable

_MARGIN, _LEGEND_ROW, _FOLD_GAP, _BEND = 16, 22, 10, 7  # pixels
_MOST_LEGEND_ENTRIES = 24


class _LegendEntry(NamedTuple):
    x: float
    y: float
    text: str
    colour: str


class _Legend(NamedTuple):
    entries: list[_LegendEntry]
    width: float
    height: float


class _Stripe(NamedTuple):
    """One colour's part of the bar at the foot of a node."""

    x: float
    width: float
    colour: str


class _Fold(NamedTuple):
    """The label beside a node whose branches did not fit in the picture."""

    x: float
    width: float
    text: str


class _Node(NamedTuple):
    """How a box is drawn. The x of its stripes and of its fold count from the box's left edge."""

    box: Box
    fill: str
    stroke: str
    stripes: list[_Stripe]
    fold: _Fold | None

    @property
    def right(self) -> float:
        return self.box.x + (self.fold.x + self.fold.width if self.fold else self.box.width)


def as_svg(tree: Forest, *, width: float = 1200, rows: int = 40) -> str:
    """The heaviest part of the tree that fits in about `width` pixels and `rows` leaves."""
    boxes = arranged(tree_cards(tree), width, rows)
    return document(tree_chart(boxes, class_colours(tree)))


def tree_chart(boxes: Sequence[Box], legend_colours: Mapping[str, str]) -> View:
    """Inside a page, a folded node links to the element whose ID is its card's anchor."""
    nodes = [_node(box) for box in boxes]
    legend = _legend(legend_colours, max(node.right for node in nodes))
    bottom = max(box.y + box.height for box in boxes)
    return View(
        "charts/tree.svg",
        width=round(legend.width + 2 * _MARGIN),
        height=round(legend.height + bottom + 2 * _MARGIN),
        margin=_MARGIN,
        padding=PADDING,
        heading_size=HEADING_SIZE,
        detail_size=DETAIL_SIZE,
        legend=legend,
        branches="".join(_branch_path(box, child) for box in boxes for child in box.children),
        nodes=nodes,
    )


def _legend(colours: Mapping[str, str], width: float) -> _Legend:
    """Sets the entries in rows as wide as the tree. A long entry can make the legend wider."""
    # Leaves name their class, so a legend that would dwarf the tree can be left out.
    if not colours or len(colours) > _MOST_LEGEND_ENTRIES:
        return _Legend([], width, height=0)
    entries = []
    x = y = 0.0
    for name, colour in colours.items():
        text = shortened(printable(name), 40)
        entry_width = 18 + text_width(text, HEADING_SIZE)
        if x > 0 and x + entry_width > width:
            x = 0
            y += _LEGEND_ROW
        entries.append(_LegendEntry(x, y, text, colour))
        x += entry_width + 14
        width = max(width, entry_width)
    return _Legend(entries, width, height=y + _LEGEND_ROW + 4)


def _branch_path(parent: Box, child: Box) -> str:
    """A line that leaves the parent, runs up or down the gap, and bends into the child."""
    start_x = parent.x + parent.width
    start_y = parent.y + parent.height / 2
    gap_x = child.x - COLUMN_GAP / 2
    end_y = child.y + child.height / 2
    bend = max(-_BEND, min(_BEND, end_y - start_y))
    return (
        f"M{start_x:g} {start_y:g}H{gap_x:g}V{end_y - bend:g}"
        f"Q{gap_x:g} {end_y:g} {gap_x + _BEND:g} {end_y:g}H{child.x:g}"
    )


def _node(box: Box) -> _Node:
    card = box.card
    if not card.mix:  # No training row came this way.
        fill, stroke = PAPER, tint(MUTED)
    elif card.children:
        fill, stroke = PAPER, LINE
    else:
        fill, stroke = tint(card.colour), card.colour

    stripes = []
    x = float(PADDING)
    for colour, share in card.mix:
        width = share * (box.width - 2 * PADDING)
        stripes.append(_Stripe(x, width, colour))
        x += width

    fold = None
    if box.is_folded:
        text = "+" + counted(card.below, "node")
        fold = _Fold(box.width + _FOLD_GAP, text_width(text, DETAIL_SIZE) + 14, text)
    return _Node(box, fill, stroke, stripes, fold)
