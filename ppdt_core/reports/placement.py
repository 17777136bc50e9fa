"""Which nodes fit in one picture, and where they go. The tree grows from left to right."""

import heapq
import unicodedata
from dataclasses import dataclass, field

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
        """Whether the node has branches that did not fit in the picture."""
        return bool(self.card.children) and not self.children

    @property
    def height(self) -> float:
        return 45 if self.card.detail else 29


def arranged(root: Card, width: float, rows: int) -> list[Box]:
    """Boxes for as many nodes as fit, heaviest first. The root and its branches always show."""
    boxes = [Box(root, depth=0)]
    columns = [_card_width(root)]  # the width of each level
    rows_used = 1
    waiting = [(-root.weight, root.number, boxes[0])]  # a heap, with the heaviest node on top
    while waiting:
        *_, box = heapq.heappop(waiting)
        branches = box.card.children
        if not branches:
            continue

        # Show the node's branches only if the picture still fits with all of them.
        level = box.depth + 1
        new_columns = _widened(columns, level, max(map(_card_width, branches)))
        new_width = sum(new_columns) + COLUMN_GAP * (len(new_columns) - 1)
        new_rows = rows_used + len(branches) - 1
        if box.depth > 0 and (new_width > width or new_rows > rows):
            continue
        columns = new_columns
        rows_used = new_rows

        # Among many branches, the few that matter would hide between empty ones.
        if len(branches) > _MANY_BRANCHES:
            branches = sorted(branches, key=lambda card: -card.weight)
        box.children = [Box(card, level) for card in branches]
        boxes += box.children
        for child in box.children:
            heapq.heappush(waiting, (-child.card.weight, child.card.number, child))

    for box in boxes:
        box.x = sum(columns[: box.depth]) + COLUMN_GAP * box.depth
        box.width = columns[box.depth]
    _stack(boxes[0], 0)
    return boxes


def _widened(columns: list[float], level: int, width: float) -> list[float]:
    """A copy of the levels' widths in which that level exists and is at least `width` wide."""
    if level == len(columns):
        return [*columns, width]
    wider = list(columns)
    wider[level] = max(wider[level], width)
    return wider


def text_width(text: str, size: float) -> float:
    """A generous estimate, since the reader's fonts are unknown."""
    return size * sum(map(_ems, text))


def _ems(character: str) -> float:
    """The character's width, as a multiple of the font's size."""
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
    # A node stays near its first branch. Otherwise one with many would start off the screen.
    box.y = min((first + last) / 2, first + 240)
    return top
