"""Which nodes fit in one picture, and where they go. The tree grows from left to right."""

import heapq
import unicodedata
from dataclasses import dataclass, field

from ppdt_core.exports.wording import counted
from ppdt_core.reports.cards import Card

PADDING = 9
HEADING_SIZE, DETAIL_SIZE = 13, 11.5
COLUMN_GAP, ROW_GAP = 26, 8
_MANY_BRANCHES = 8


@dataclass(eq=False)
class Box:
    card: Card
    depth: int
    x: float = 0
    y: float = 0
    width: float = 0
    children: list["Box"] = field(default_factory=list)

    @property
    def is_folded(self) -> bool:
        return bool(self.card.children) and not self.children

    @property
    def height(self) -> float:
        return 45 if self.card.detail else 29


def arranged(root: Card, width: float, rows: int) -> list[Box]:
    """Boxes for as many nodes as fit, heaviest first. The root and its branches always show."""
    boxes, columns, used = [Box(root, 0)], [_card_width(root)], 1
    waiting = [(-root.weight, root.number, boxes[0])]
    while waiting:
        *_, box = heapq.heappop(waiting)
        below, level = box.card.children, box.depth + 1
        if not below:
            continue
        widest = max([*map(_card_width, below), *columns[level : level + 1]])
        wider = [*columns[:level], widest, *columns[level + 1 :]]
        needed = sum(wider) + COLUMN_GAP * (len(wider) - 1)
        if box.depth and (needed > width or used + len(below) - 1 > rows):
            continue
        columns, used = wider, used + len(below) - 1
        if len(below) > _MANY_BRANCHES:  # or the few that matter hide among empty ones
            below = sorted(below, key=lambda card: -card.weight)
        box.children = [Box(card, level) for card in below]
        boxes += box.children
        for child in box.children:
            heapq.heappush(waiting, (-child.card.weight, child.card.number, child))

    for box in boxes:
        box.x, box.width = sum(columns[: box.depth]) + COLUMN_GAP * box.depth, columns[box.depth]
    _stack(boxes[0], 0)
    return boxes


def fold_text(card: Card) -> str:
    return "+" + counted(card.below, "node")


def text_width(text: str, size: float) -> float:
    """A generous estimate, since the reader's fonts are unknown."""
    return size * sum(map(_ems, text))


def _ems(character: str) -> float:
    if character in "mwMW%@…" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if character in " .,:;'|!·()-fijlrtI":
        return 0.35
    return 0.74 if character.isupper() else 0.58


def _card_width(card: Card) -> float:
    outcome = text_width(f"{card.outcome} · ", DETAIL_SIZE) * 1.04 if card.outcome else 0
    detail = outcome + text_width(card.detail, DETAIL_SIZE)
    return round(max(text_width(card.heading, HEADING_SIZE), detail) + 2 * PADDING)


def _stack(box: Box, top: float) -> float:
    """Gives each leaf a row from `top` down, and returns where the next row starts."""
    if not box.children:
        box.y = top
        return top + box.height + ROW_GAP
    for child in box.children:
        top = _stack(child, top)
    first, last = box.children[0].y, box.children[-1].y
    # Not far below its first branch, or a node with many would start off the screen.
    box.y = min((first + last) / 2, first + 240)
    return top
