"""Without a floor: placing a level's thresholds as J48 does, which takes their columns' values."""

from collections.abc import Sequence

from ppdt_core.disclosure import catalogue
from ppdt_core.learning.nodes import Split
from ppdt_core.learning.rules import threshold_bin
from ppdt_core.model.schema import NumericFeature
from ppdt_party.mpc.link import out_of_step
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import XorShares
from ppdt_party.splitting.best_split import neighbours
from ppdt_party.training.vertical.choosing import Winners
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.sizes import PooledSizes


def place_thresholds(
    owner: Owner, sizes: PooledSizes, winners: Winners | None
) -> list[Split | None]:
    """Every owner calls this. The holders, who have the `winners`, get each node's test.

    Gives: the holders, the winning columns and their [neighbours]. Each owner, its bins' values.
    Learns: each owner, which of its numeric columns won in this level and their neighbours, in
    the order of the nodes. It so knows each cut's depth, but is not told its node. The holders, the
    bin at which each threshold lies, but not its value.

    1. `_open_neighbours` shows each owner the columns that it must cut, and where.
    2. Each owner places its thresholds between the neighbours, and tells the holders these `cuts`.
    3. The holders put each cut back at its node.
    """
    engine, link = owner.engine, owner.engine.link
    winners = winners or Winners([], XorShares.zeros(0))
    nodes_of: dict[str, list[int]] = {party: [] for party in engine.owners}
    positions_of: dict[str, list[int]] = {party: [] for party in engine.owners}
    for node, serial in enumerate(winners.columns):
        if serial is not None and sizes.columns[serial].is_numeric:
            column = sizes.columns[serial]
            nodes_of[column.party].append(node)
            positions_of[column.party].append(column.position)

    opened = {
        party: _open_neighbours(
            owner, party, positions_of[party], winners.neighbours[nodes_of[party]]
        )
        for party in (*engine.other_owners, *engine.holders)
    }

    own_cuts = _cuts_between(owner, *opened[owner.me])
    link.tell(engine.holders, catalogue.training.WINNERS, own_cuts)
    if not engine.is_holder:
        return []

    cut_at: dict[int, int] = {}
    for party, nodes in nodes_of.items():
        cuts = own_cuts
        if party != owner.me:
            cuts = link.learn(party, catalogue.training.WINNERS, list[int])
        cut_at.update(zip(nodes, cuts, strict=True))
    return [
        None if serial is None else Split(serial, cut_at.get(node))
        for node, serial in enumerate(winners.columns)
    ]


def _open_neighbours(
    owner: Owner, party: str, positions: list[int], shares: XorShares
) -> tuple[list[int], list[int]]:
    """Every owner calls this. At `party` it returns its winning columns and their neighbours.

    Gives: the holders, the `positions` of those columns, and `shares` of the neighbours.
    Learns: `party`, both. If it is a holder, it has the positions already.
    """
    engine, link = owner.engine, owner.engine.link
    if party in engine.other_owners:
        if engine.is_first:
            link.tell([party], catalogue.lowered.EXACT_VALUES, positions)
        elif owner.me == party:
            positions = link.learn(engine.holders[0], catalogue.lowered.EXACT_VALUES, list[int])
            shares = XorShares.zeros(len(positions))  # tells `reveal` what to expect
    (labels,) = reveal(engine, catalogue.lowered.EXACT_VALUES, [party], shares)
    return positions, labels.tolist()


def _cuts_between(owner: Owner, positions: Sequence[int], labels: Sequence[int]) -> list[int]:
    """For each of this party's winning columns, the last bin that goes left."""
    cuts = []
    for position, label in zip(positions, labels, strict=True):
        feature = owner.own.schema.features[position]
        if not isinstance(feature, NumericFeature):
            raise out_of_step(owner.engine.holders[0], "a cut in a nominal column")
        cuts.append(threshold_bin(feature.edges, *neighbours(label)))
    return cuts
