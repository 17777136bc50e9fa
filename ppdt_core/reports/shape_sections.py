"""The sections of a report about a model that was not exported, of which the shape is known."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ppdt_core.model.shape import ShapeNode, trees_of
from ppdt_core.reports.cards import EVERY_PARTY, party_colours, shape_cards
from ppdt_core.reports.paged_tree import PagedTree
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Section


class _PartyRow(NamedTuple):
    name: str
    colour: str
    tests: int
    leaves: int


def shape_sections(shape: Sequence[ShapeNode]) -> list[Section]:
    if not shape:
        return []
    colours = party_colours(shape)
    tests = Counter(node.party for node in shape if node.branches)
    leaves = Counter(node.party for node in shape if not node.branches)
    parties = [
        _PartyRow(party or EVERY_PARTY, colour, tests[party], leaves[party])
        for party, colour in colours.items()
    ]
    counts = Section("Nodes by party", View("sections/nodes_by_party.html", parties=parties))

    trees = trees_of(shape)
    legend = {party.name: party.colour for party in parties}
    picture = PagedTree(shape_cards(trees[0], colours)).view("sections/shape.html", legend)
    if len(trees) > 1:
        return [counts, Section("Shape of the first tree", picture)]
    return [Section("Shape", picture), counts]
