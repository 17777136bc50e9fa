"""Putting the parties' pieces of a model together, for an export."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from ppdt_core.errors import DataError
from ppdt_core.model.forest import SHARE_MODULUS, Forest, NodeShares, Scales, TreeNode
from ppdt_core.model.sites import with_sites


def joined(pieces: Sequence[Forest], parties: Sequence[str] = ()) -> Forest:
    """What the pieces know together. The two holders' shares are added up into plain numbers."""
    shapes = [[[node.branches for node in tree] for tree in piece.trees] for piece in pieces]
    if any(shape != shapes[0] for shape in shapes):
        raise _misfit("their trees differ in shape")
    scales = _scales_of(pieces)
    trees = tuple(
        tuple(_joined_node(versions, scales) for versions in zip(*same_tree, strict=True))
        for same_tree in zip(*(piece.trees for piece in pieces), strict=True)
    )
    baselines = next((piece.baselines for piece in pieces if piece.baselines), ())
    if scales and (shared := [piece.baseline_shares for piece in pieces if piece.baseline_shares]):
        baselines = tuple(_opened(pair, scales.value) for pair in zip(*shared, strict=True))
    # Only a party with the class knows the label and the classes, and so is sure of the link.
    with_class = max(pieces, key=lambda piece: (bool(piece.classes), bool(piece.label)))
    try:
        whole = Forest(
            link=with_class.link,
            label=with_class.label,
            classes=with_class.classes,
            categories={name: each for piece in pieces for name, each in piece.categories.items()},
            case_sensitive=tuple(sorted({n for piece in pieces for n in piece.case_sensitive})),
            dates=tuple(sorted({name for piece in pieces for name in piece.dates})),
            trees=trees,
            adds_to=with_class.adds_to,
            baselines=baselines,
        )
    except ValidationError as error:
        raise _misfit(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    return with_sites(whole, [piece.features() for piece in pieces], parties)


def _scales_of(pieces: Sequence[Forest]) -> Scales | None:
    found = [piece.scales for piece in pieces if piece.scales]
    if found and (len(found) != 2 or found[0] != found[1]):
        raise _misfit("shares need exactly two holders' pieces, with the same scales")
    if not found:
        return None
    exponent = next((piece.outcome_exponent for piece in pieces if piece.outcome_exponent), 0)
    return found[0].for_outcome(exponent)


def _joined_node(versions: Sequence[TreeNode], scales: Scales | None) -> TreeNode:
    """`versions` has the same node as each piece knows it."""
    known: dict[str, Any] = {}
    for node in versions:
        known |= node.model_dump(exclude_none=True, exclude={"shares"})
    if scales:
        known |= _opened_numbers([node.shares for node in versions if node.shares], scales)
    return TreeNode(**known)


def _opened_numbers(shares: Sequence[NodeShares], scales: Scales) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    if values := [each.value for each in shares if each.value is not None]:
        numbers["value"] = [_opened(pair, scales.value) for pair in zip(*values, strict=True)]
    if covers := [each.cover for each in shares if each.cover is not None]:
        numbers["cover"] = _opened(covers, scales.cover)
    if gains := [each.gain for each in shares if each.gain is not None]:
        numbers["gain"] = _opened(gains, scales.gain)
    return numbers


def _opened(shares: Sequence[int], scale: float) -> float:
    """The number that two shares stand for. The upper half of the ring is the negative numbers."""
    if len(shares) != 2:
        raise _misfit("one holder has a share that the other lacks")
    total = sum(shares) % SHARE_MODULUS
    if total >= SHARE_MODULUS // 2:
        total -= SHARE_MODULUS
    return total / scale


def _misfit(reason: str) -> DataError:
    return DataError(
        f"The parties' pieces are not of one model: {reason}.",
        fix="Restore the parties' files of the model, or train it again.",
    )
