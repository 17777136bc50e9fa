"""Counting each node's rows by bin and class, on shares.

A count is a sum of the rows' one-hots, which takes no message. The one-hots are shared in bytes, so
the rows are added up in groups of up to 127, and one round lifts those sums to 64 bits.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.sharing.shares import MAX_GROUP, Octets, Shares
from ppdt_party.mpc.sharing.words import positions_in_groups, words
from ppdt_party.splitting.few_values import RowWeights
from ppdt_party.training.vertical.class_counts import NodeFactors
from ppdt_party.training.vertical.node_rows import NodeRows
from ppdt_party.training.vertical.shuffling import AnonymousRows

# A node's count table is kept for its children only if it is small beside the node's one-hots.
_ROWS_TO_KEEP = 256
_SUMS_PER_ROUND = 1 << 25
_PRODUCTS_AT_ONCE = 1 << 20


class Kinds(NamedTuple):
    """The rows at some nodes, in kinds that have one node and one part. Whole rows are one kind."""

    rows: NDArray[np.intp]  # their places among the anonymous rows, kind after kind
    sizes: NDArray[np.intp]  # these three have an entry for each kind
    nodes: NDArray[np.intp]
    parts: NDArray[np.int64]

    @classmethod
    def at(cls, nodes: Sequence[NodeRows]) -> "Kinds":
        parts, sizes = zip(*(np.unique(n.parts, return_counts=True) for n in nodes), strict=True)
        return cls(
            np.concatenate([node.index for node in nodes]),
            np.concatenate(sizes),
            np.repeat(np.arange(len(nodes)), list(map(len, parts))),
            np.concatenate(parts),
        )


def count_whole_rows(rows: AnonymousRows, nodes: Sequence[NodeRows], *, uniform: bool) -> Shares:
    """Under a floor the holders call this, for (slots, classes, nodes) whole [counts].

    Gives: the holders, [one_hots], and each node's rows. Learns: as `whole_counts`.
    """
    if uniform:
        in_batch = set(nodes)  # Uniform work has no room for the siblings in other batches.
        _forget_parents([node for node in nodes if not in_batch.issuperset(node.siblings)])
    direct = _to_count(nodes)
    return _with_heirs(nodes, direct, _by_kind(rows, direct, len(nodes) if uniform else None))


def count_nodes(
    rows: AnonymousRows, nodes: Sequence[NodeRows], tabled: Sequence[RowWeights]
) -> tuple[Shares, Shares]:
    """Without a floor the holders call this, for (slots, classes, nodes) [counts] and [indexes].

    Gives and learns: as `count_whole_rows`.

    Each kind's [whole counts] are multiplied by its part for the node's [counts], and by its place
    for [indexes]. Only the first nodes, one for each of `tabled`, have those: see `few_values`.
    """
    # Each node encodes its indexes in its own way, so a child's is not its parent's less others'.
    _forget_parents(nodes[: len(tabled)])
    direct, layout = _to_count(nodes), rows.layout
    counted = Shares.zeros(len(direct), layout.slots, layout.classes)
    indexes = Shares.zeros(len(tabled), layout.slots, layout.classes)
    kinds = Kinds.at(direct)
    places = np.concatenate([np.zeros(0, np.int64), *(each.places() for each in tabled)])
    for some, whole in whole_counts(rows, kinds, None):
        _add(counted, kinds.nodes[some], whole * words(kinds.parts[some, None, None]))
        first = some[some < len(places)]
        _add(indexes, kinds.nodes[first], whole[: len(first)] * words(places[first, None, None]))
    return _with_heirs(nodes, direct, counted), _nodes_last(indexes)


def count_kinds(rows: AnonymousRows, nodes: Sequence[NodeRows]) -> Shares:
    """In place of `count_nodes` under class weights: (slots, classes, kinds) whole [counts]."""
    return _nodes_last(_by_kind(rows, nodes, None))


def _by_kind(rows: AnonymousRows, nodes: Sequence[NodeRows], uniform_nodes: int | None) -> Shares:
    kinds = Kinds.at(nodes)
    counts = Shares.zeros(len(kinds.sizes), rows.layout.slots, rows.layout.classes)
    for some, whole in whole_counts(rows, kinds, uniform_nodes):
        _add(counts, some, whole)
    return counts


def _to_count(nodes: Sequence[NodeRows]) -> list[NodeRows]:
    """A large node's largest child is left out, and its siblings are counted instead."""
    direct = [node for node in nodes if node.parent_table is None]
    return list(dict.fromkeys([*direct, *(each for node in nodes for each in node.siblings)]))


def _with_heirs(nodes: Sequence[NodeRows], direct: Sequence[NodeRows], counted: Shares) -> Shares:
    """All the nodes' [counts]. Those that were left out are the parent's less the siblings'."""
    tables = dict(zip(direct, counted, strict=True))
    for node in nodes:
        if node.parent_table is not None:
            tables[node] = node.parent_table
            for sibling in node.siblings:
                tables[node] = tables[node] - tables[sibling]
        if len(node.index) >= _ROWS_TO_KEEP:
            node.table = tables[node].copy()
    _forget_parents(nodes)
    return Shares.stack([tables[node] for node in nodes], axis=-1)


def weighted(
    rows: AnonymousRows, by_kind: Shares, factors: Sequence[NodeFactors]
) -> tuple[Shares, Shares, Shares]:
    """From whole counts by kind to the [counts], [cells] and [known_rows] that `best_splits` takes.

    Gives: the holders, [by_kind] and each node's [factors]. Learns: a dealer, the number of kinds.
    """
    engine, layout = rows.engine, rows.layout
    nodes = np.repeat(np.arange(len(factors)), [len(each.to_weights) for each in factors])
    both = Shares.concatenate([Shares.stack([f.to_weights, f.to_cells], axis=1) for f in factors])
    whole = Shares.stack([by_kind[..., kind] for kind in range(len(nodes))])
    sums = Shares.zeros(len(factors), 2, layout.slots, layout.classes)
    step = max(1, _PRODUCTS_AT_ONCE // (layout.slots * layout.classes))
    for some in (slice(first, first + step) for first in range(0, len(nodes), step)):
        bits = layout.rows.bit_length()
        _add(
            sums, nodes[some], engine.multiply_narrow(whole[some, None], bits, both[some, :, None])
        )

    by_slot = Shares.zeros(len(factors), layout.slots)
    _add(by_slot, nodes, whole.sum(axis=2))
    by_slot = by_slot.transpose()
    known_rows = by_slot.group_sums(np.add(layout.bins, 1)) - by_slot[layout.starts + layout.bins]
    return _nodes_last(sums[:, 0]), _nodes_last(sums[:, 1]), known_rows


def whole_counts(
    rows: AnonymousRows, kinds: Kinds, uniform_nodes: int | None
) -> Iterator[tuple[NDArray[np.intp], Shares]]:
    """Yields groups of rows, as each group's kind and its (groups, slots, classes) [whole counts].

    Learns: a dealer, the number of groups once it is padded. For uniform work that is the most that
    so many nodes could have, and otherwise the next power of two. A relay sees the holders'
    messages, so uniform work then fills those with empty groups too.

    1. Form groups of up to MAX_GROUP rows of one kind.
    2. Add up each group's [one_hots]. Those shares are single bytes, so this is quick.
    3. Lift [sums] to 64 bits.
    """
    layout = rows.layout
    groups = -(-kinds.sizes // MAX_GROUP)
    kind_of_group = np.repeat(np.arange(len(groups)), groups)
    starts = (kinds.sizes.cumsum() - kinds.sizes)[kind_of_group]
    starts += positions_in_groups(groups) * MAX_GROUP
    sizes = np.diff(starts, append=len(kinds.rows))
    padded = 1 << (len(starts) - 1).bit_length()
    if uniform_nodes is not None:
        padded = uniform_nodes + layout.rows // MAX_GROUP
    step = max(1, _SUMS_PER_ROUND // rows.one_hots.shape[1])
    for first in range(0, padded, step):
        some = slice(first, first + step)
        sums = rows.one_hots.sum_groups(kinds.rows, starts[some], sizes[some])
        sums = sums.reshape(len(sums), layout.slots, rows.stride)[..., : layout.classes]
        sums = sums.reshape(len(sums), layout.slots * layout.classes)
        count = min(step, padded - first)
        if uniform_nodes is not None and rows.engine.link.is_relayed:
            empty = Octets.zeros(count - len(sums), sums.shape[1])
            sums = Octets.concatenate([sums, empty])
        for block, lifted in rows.engine.lift(sums, count):
            if len(own := kind_of_group[some][block]):
                yield own, lifted[: len(own)].reshape(-1, layout.slots, layout.classes)


def _add(total: Shares, places: NDArray[np.intp], amounts: Shares) -> None:
    """Add each of the amounts to the total at its place. The places are ascending."""
    if len(places):
        present, how_many = np.unique(places, return_counts=True)
        total[present] += amounts.group_sums(how_many)


def _nodes_last(tables: Shares) -> Shares:
    nodes, slots, classes = tables.shape
    return tables.reshape(nodes, slots * classes).transpose().reshape(slots, classes, nodes)


def _forget_parents(nodes: Sequence[NodeRows]) -> None:
    for node in nodes:
        node.parent_table = None
        node.siblings = []
