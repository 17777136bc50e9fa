"""What a picture says about each node of a tree, whether it is exported or only a shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ppdt_core.exports.colours import MUTED, colour
from ppdt_core.exports.wording import counted, percent, shortened, weight_text
from ppdt_core.model.forest import Forest
from ppdt_core.model.paths import Place, places
from ppdt_core.model.shape import ShapeNode, children_of
from ppdt_core.text import printable

EVERY_PARTY = "every party"
_LONGEST_NAME = 26
_LEAST_COUNT = 0.005  # A smaller weight of rows would be printed as 0.


@dataclass(eq=False)
class Card:
    """One node's texts and colours. `placement.py` decides whether and where it is drawn."""

    number: int
    name: str  # the condition of the branch that leads here, in full
    heading: str  # the name, short enough to draw
    tooltip: str
    colour: str
    outcome: str = ""  # a leaf's class
    detail: str = ""
    mix: Sequence[tuple[str, float]] = ()  # colours with their shares of the node's rows
    weight: float = 0  # Heavier nodes are drawn first, and wider on the map.
    below: int = 0  # the number of nodes under this one
    children: list["Card"] = field(default_factory=list)

    @property
    def anchor(self) -> str:
        """The ID of the page that starts at this node, if there is one."""
        return f"node-{self.number}"


def class_colours(tree: Forest) -> dict[str, str]:
    return {name: colour(position) for position, name in enumerate(tree.classes)}


def party_colours(shape: Sequence[ShapeNode]) -> dict[str, str]:
    """A node that every party knows has the party "", which is grey."""
    parties = {node.party for node in shape}
    colours = {party: colour(position) for position, party in enumerate(sorted(parties - {""}))}
    if "" in parties:
        colours[""] = MUTED
    return colours


def tree_cards(tree: Forest, shape: Sequence[ShapeNode] = ()) -> Card:
    """The root's card. If `shape` is this tree's shape, each test also names its party."""
    nodes = places(tree)
    branches = [len(place.children) for place in nodes]
    if [node.branches for node in shape] != branches:
        shape = [ShapeNode(count) for count in branches]
    cards = [_tree_card(tree, place, shape[place.number].party) for place in nodes]
    return _linked(cards, branches)


def shape_cards(shape: Sequence[ShapeNode], colours: Mapping[str, str]) -> Card:
    """The root's card. No counts are known, so a node's weight is its number of leaves."""
    cards = []
    for number, node in enumerate(shape):
        party = node.party or EVERY_PARTY
        kind = f"a test with {node.branches} branches" if node.branches else "a leaf"
        tooltip = f"Node {number}: {kind}, at {party}"
        card = Card(number, f"node {number}", _short(party), tooltip, colours[node.party])
        card.mix = [(card.colour, 1.0)]
        cards.append(card)
    root = _linked(cards, [node.branches for node in shape])
    for card in reversed(cards):
        card.weight = sum(child.weight for child in card.children) or 1
    return root


def _tree_card(tree: Forest, place: Place, party: str) -> Card:
    name = heading = "all rows"
    if place.path:
        last = place.path[-1]
        sign = last.operator.replace("<=", "≤")
        name = f"{last.feature.name} {sign} {last.value}{last.suffix}"
        heading = f"{_short(last.feature.name)} {sign} {_short(last.value)}{last.suffix}"

    node = place.node
    classes = tree.classes
    present = [(k, count) for k, count in enumerate(node.counts or ()) if count >= _LEAST_COUNT]
    counts = ", ".join(f"{classes[k]} {weight_text(count)}" for k, count in present)
    card = Card(
        place.number,
        name,
        heading,
        tooltip=f"{name}: {counts or 'no training rows'}",
        colour=colour(place.predicted),
        detail=counted(round(node.weight) if node.weight >= 10 else node.weight, "row"),
        mix=[(colour(k), count / node.weight) for k, count in present],
        weight=node.weight,
    )
    if not place.children:
        card.outcome = _short(classes[place.predicted])
        if place.confidence is not None:
            card.detail += f" · {percent(place.confidence)}"
    elif party:
        card.detail += f" · split at {_short(party)}"
    return card


def _linked(cards: Sequence[Card], branches: Sequence[int]) -> Card:
    """Gives each card its children, and returns the root's. The cards are level by level."""
    children = children_of(branches)
    for card in reversed(cards):
        card.children = [cards[child] for child in children[card.number]]
        card.below = sum(child.below + 1 for child in card.children)
    return cards[0]


def _short(text: str) -> str:
    return shortened(printable(text), _LONGEST_NAME)
