"""A tree as an SVG picture."""

from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element, tostring

from ppdt_core.exports.colours import INK, LINE, MUTED, PAPER, tint
from ppdt_core.exports.wording import shortened
from ppdt_core.model.tree import Tree
from ppdt_core.reports.cards import Card, class_colours, tree_cards
from ppdt_core.reports.markup import element
from ppdt_core.reports.placement import (
    COLUMN_GAP,
    DETAIL_SIZE,
    HEADING_SIZE,
    PADDING,
    Box,
    arranged,
    fold_text,
    text_width,
)
from ppdt_core.text import printable

_MARGIN, _LEGEND_ROW, _LEGEND_ENTRIES = 16, 22, 24
_FOLD_GAP = 10


def as_svg(tree: Tree, *, width: float = 1200, rows: int = 40) -> str:
    """The heaviest part of the tree that fits in about `width` pixels and `rows` leaves."""
    picture = drawing(arranged(tree_cards(tree), width, rows), class_colours(tree))
    picture.set("xmlns", "http://www.w3.org/2000/svg")
    return tostring(picture, encoding="unicode")


def drawing(boxes: Sequence[Box], legend: Mapping[str, str], *, links: bool = False) -> Element:
    """With `links`, a folded node links to the element named by `anchor`."""
    right = max(box.x + box.width + _fold_room(box) for box in boxes)
    key, right, top = _legend(legend, right)
    width = right + 2 * _MARGIN
    height = top + max(box.y + box.height for box in boxes) + 2 * _MARGIN
    branches = "".join(_branch(box, child) for box in boxes for child in box.children)
    return element(
        "svg",
        # Its own background keeps the picture legible on a dark page.
        element("rect", width="100%", height="100%", rx=10, fill=PAPER),
        element("g", *key, transform=f"translate({_MARGIN} {_MARGIN})"),
        element(
            "g",
            element("path", d=branches, fill="none", stroke=LINE, stroke_width=1.5),
            *(_node(box, links) for box in boxes),
            transform=f"translate({_MARGIN} {_MARGIN + top})",
        ),
        viewBox=f"0 0 {width:.0f} {height:.0f}",
        width=round(width),
        height=round(height),
        font_family="Helvetica, Arial, sans-serif",
        font_size=HEADING_SIZE,
        fill=INK,
        aria_label="Decision tree",
    )


def anchor(card: Card) -> str:
    return f"node-{card.number}"


def _legend(colours: Mapping[str, str], width: float) -> tuple[list[Element], float, float]:
    """The entries, the picture's width with them, and the height they take."""
    entries, x, y = [], 0.0, 0
    # Leaves name their class, so a legend that would dwarf the tree can go.
    for name, colour in colours.items() if len(colours) <= _LEGEND_ENTRIES else ():
        text = shortened(printable(name), 40)
        room = 18 + text_width(text, HEADING_SIZE)
        if x and x + room > width:
            x, y = 0, y + _LEGEND_ROW
        entries.append(element("rect", x=x, y=y, width=12, height=12, rx=3, fill=colour))
        entries.append(element("text", text, x=x + 18, y=y + 11))
        x, width = x + room + 14, max(width, room)
    return entries, width, y + _LEGEND_ROW + 4 if entries else 0


def _branch(parent: Box, child: Box) -> str:
    x, middle = parent.x + parent.width, child.x - COLUMN_GAP / 2
    start, end = parent.y + parent.height / 2, child.y + child.height / 2
    turn = max(-7, min(7, end - start))
    return (
        f"M{x:g} {start:g}H{middle:g}V{end - turn:g}"
        f"Q{middle:g} {end:g} {middle + 7:g} {end:g}H{child.x:g}"
    )


def _node(box: Box, links: bool) -> Element:
    card = box.card
    fill, stroke = (PAPER, LINE) if card.children else (tint(card.colour), card.colour)
    if not card.mix:  # no training row came this way
        fill, stroke = PAPER, tint(MUTED)
    node = element(
        "g",
        element("title", card.tooltip),
        element("rect", width=box.width, height=box.height, rx=6, fill=fill, stroke=stroke),
        element("text", card.heading, x=PADDING, y=17),
        *_mix(box),
        transform=f"translate({box.x:g} {box.y:g})",
    )
    if card.detail:
        outcome = element("tspan", card.outcome, font_weight="bold", fill=INK)
        words = [outcome, " · ", card.detail] if card.outcome else [card.detail]
        node.append(element("text", *words, x=PADDING, y=32, font_size=DETAIL_SIZE, fill=MUTED))
    if not box.is_folded:
        return node
    node.extend(_fold(box))
    return element("a", node, href=f"#{anchor(card)}") if links else node


def _mix(box: Box) -> Iterator[Element]:
    x = float(PADDING)
    for colour, share in box.card.mix:
        width = share * (box.width - 2 * PADDING)
        yield element("rect", x=x, y=box.height - 8, width=width, height=4, fill=colour)
        x += width


def _fold(box: Box) -> list[Element]:
    x, y, width = box.width + _FOLD_GAP, box.height / 2, _fold_room(box) - _FOLD_GAP
    label = {"text_anchor": "middle", "fill": PAPER}
    return [
        element("path", d=f"M{box.width:g} {y:g}H{x:g}", stroke=LINE, stroke_width=1.5),
        element("rect", x=x, y=y - 10, width=width, height=20, rx=10, fill=MUTED, class_="fold"),
        element(
            "text", fold_text(box.card), x=x + width / 2, y=y + 4, font_size=DETAIL_SIZE, **label
        ),
    ]


def _fold_room(box: Box) -> float:
    return _FOLD_GAP + text_width(fold_text(box.card), DETAIL_SIZE) + 14 if box.is_folded else 0
