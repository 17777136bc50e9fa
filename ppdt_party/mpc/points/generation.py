"""How the two holders make point functions at bins that neither of them knows."""

from collections.abc import Sequence

import numpy as np

from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.points.trees import ONE, Leaves, Trees, flags_of
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import Words, pack, unpack


def generate(engine: Engine, groups: Sequence[Trees], points: Sequence[XorShares]) -> list[Leaves]:
    """Give every group of trees its corrections, so that its leaves differ just at its `points`.

    Every x must be below its group's number of bins. Otherwise the row's payloads would be 0, and
    its values would be opened without a mask.

    Gives: the holders, [x] for each row of each group.
    Learns: the holders, the corrections. Each of those is covered by the hash of a seed that only
    the other holder has, and so looks random. A dealer learns how many there are at each level.
    """
    nodes = [trees.roots() for trees in groups]
    for level in range(max(trees.levels for trees in groups)):
        growing = [k for k, trees in enumerate(groups) if level < trees.levels]
        children = [groups[k].children(nodes[k], level) for k in growing]
        turns = [(points[k] >> groups[k].levels - 1 - level & 1).astype(np.uint8) for k in growing]
        seeds, flags = _level_corrections(engine, children, XorShares.concatenate(turns))
        first = 0
        for k, pair in zip(growing, children, strict=True):
            rows = slice(first, first + groups[k].rows)
            groups[k].corrections.append((seeds[rows].copy(), np.packbits(flags[:, rows], axis=1)))
            nodes[k] = groups[k].corrected(nodes[k], pair, level)
            first = rows.stop

    unit_words = [trees.unit_words(blocks) for trees, blocks in zip(groups, nodes, strict=True)]
    corrections = _unit_corrections(engine, nodes, unit_words)
    ends = np.cumsum([trees.rows for trees in groups])
    for trees, own in zip(groups, np.split(corrections, ends[:-1]), strict=True):
        trees.unit_correction = own
    return list(map(Trees.leaves_from, groups, nodes, unit_words))


def _level_corrections(
    engine: Engine, children: Sequence[tuple[Words, Words]], goes_right: XorShares
) -> tuple[Words, np.typing.NDArray[np.uint8]]:
    """The corrections that make the holders agree on the child that is off the path to x.

    1. Off the path the holders' nodes are equal already. So the XOR of all of a holder's left
       children is its share [left] of how the holders' left children differ on the path.
    2. The seeds' correction is [left] if the path [goes_right], and otherwise [right].
    3. The flags' corrections make the flags differ on the side that the path takes, and only there.
    4. The holders open all three.
    """
    left, right = (
        np.concatenate([np.bitwise_xor.reduce(pair[side], axis=0) for pair in children])
        for side in range(2)
    )
    no_numbers = Shares.zeros(0, len(goes_right))
    _, change = engine.keep(goes_right, no_numbers, XorShares((left ^ right).T))
    seeds = right ^ change.local.T
    seeds[:, 0] &= ~ONE  # with the flags' corrections, this bit would give the side away
    turns = np.stack([engine.negated(goes_right).local, goes_right.local])
    flags = np.stack([flags_of(left), flags_of(right)]).astype(np.uint8) ^ turns

    others = engine.link.exchange(engine.other_holder, Hidden.CORRECTION, seeds, pack(flags))
    return seeds ^ others[0], flags ^ unpack(others[1], flags.shape)


def _unit_corrections(engine: Engine, leaves: Sequence[Words], words: Sequence[Words]) -> Words:
    """What the holder whose flag is set at x must add there, for the words to differ by 1.

    This is the final correction word of Boyle, Gilboa and Ishai.

    1. The first holder's sum of words less the second's is [difference], which arises at x alone.
    2. Their numbers of set flags differ by 1 or -1. That gives the bit [second_has_flag].
    3. The holders open 1 - [difference], negated if [second_has_flag].
    """
    totals = np.concatenate([each.sum(axis=0) for each in words])
    counts = np.concatenate([flags_of(each).sum(axis=0) for each in leaves])
    if not engine.is_first:
        totals, counts = -totals, -counts
    # In binary, 1 ends in 01 and -1 in 11. One of the two counts is even, so nothing is carried
    # into bit 1 of their sum.
    second_has_flag = XorShares((counts >> ONE & ONE).astype(np.uint8))
    shortfall = engine.constant(1) - Shares(totals)
    own = (shortfall - keep_numbers(engine, second_has_flag, shortfall * 2)[0]).local
    (other,) = engine.link.exchange(engine.other_holder, Hidden.CORRECTION, own)
    return np.asarray(own + other)
