"""A party that supplies columns, places their thresholds and gets its piece at the end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.jobs.job import Job
from ppdt_core.learning.rules import threshold_bin
from ppdt_core.model.schema import NumericFeature
from ppdt_core.model.shape import ShapeNode
from ppdt_core.model.stored import Model, StoredNode
from ppdt_core.model.tree import Split
from ppdt_party.matching.vertical_schema import OwnColumns
from ppdt_party.mpc.link import out_of_step
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import XorShares
from ppdt_party.splitting.best_split import neighbours
from ppdt_party.splitting.candidates import reach_of_bins
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Fold, Grown
from ppdt_party.training.vertical.boosted_owner import OwnTrees, UnseenRounds

ClassCounts = list[tuple[float, ...]]  # of each node


class ColumnSizes(NamedTuple):
    """What an owner tells the holders of its columns."""

    bins: list[int]
    numeric: list[bool]
    binned: int
    classes: int


class PooledColumn(NamedTuple):
    party: str
    position: int  # among that party's columns


class OwnTest(NamedTuple):
    column: int  # among its owner's
    cut: int | None
    weights: tuple[float, ...]  # of the branches


class PieceNode(NamedTuple):
    """What the holders tell an owner of a finished node."""

    branches: int
    party: str
    test: OwnTest | None


@dataclass(frozen=True)
class Owner:
    """What every party with a table does, a holder too."""

    engine: Engine
    job: Job
    own: OwnColumns
    class_holders: Sequence[str]  # the first supplies the class
    report: Callable[[int], None]  # the percentage of a long level

    def tell_sizes(self) -> ColumnSizes:
        """Gives: this party, its columns' sizes. Learns: the holders, those."""
        features = self.own.schema.features
        sizes = ColumnSizes(
            [each.bins for each in features],
            [isinstance(each, NumericFeature) for each in features],
            sum(isinstance(each, NumericFeature) and each.binned for each in features),
            len(self.own.schema.classes),
        )
        self.engine.link.tell(self.engine.holders, Disclosure.COLUMN_SIZES, sizes)
        return sizes

    def place_thresholds(self, columns: Sequence[int], labels: XorShares) -> list[int]:
        """Learns: this party, the bins around its winning cuts. The holders, the bin it picks."""
        engine = self.engine
        (opened,) = reveal(engine, Disclosure.OWN_NODES, [engine.link.me], labels)
        cuts = []
        for column, label in zip(columns, opened.tolist(), strict=True):
            if not isinstance(feature := self.own.schema.features[column], NumericFeature):
                raise out_of_step(engine.holders[0], "a cut in a nominal column")
            cuts.append(threshold_bin(feature.edges, *neighbours(label)))
        engine.link.tell(engine.holders, Disclosure.WINNERS, cuts)
        return cuts

    def piece(self, nodes: Sequence[PieceNode], counts: ClassCounts | None) -> Model:
        stored = [
            StoredNode(
                branches=node.branches,
                party=node.party,
                weights=node.test.weights if node.test else None,
                counts=counts[k] if counts else None,
            )
            for k, node in enumerate(nodes)
        ]
        tests = {k: Split(n.test.column, n.test.cut) for k, n in enumerate(nodes) if n.test}
        return Model.of_nodes(self.job, self.engine.owners, self.own.schema, stored, tests)


@dataclass(frozen=True)
class BinnedColumns:
    """This and the next two are the phases at an owner that is not a holder."""

    owner: Owner
    sizes = None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.owner.own.schema.classes

    def trained_ids(self) -> list[str]:
        return self.owner.own.trained_ids()

    def load(self) -> "SuppliedColumns":
        """Gives: this party, its bins, their closeness and maybe the class. Learns: nobody."""
        engine, own = self.owner.engine, self.owner.own
        me = engine.link.me
        for feature in own.schema.features:
            engine.share_labels(me, feature.bins + 1, reach_of_bins(feature))
        if own.hidden:
            own.hidden.anonymous({})
            return SuppliedColumns(self.owner)
        for feature, bins in zip(own.schema.features, own.bins, strict=True):
            engine.share_column(me, feature.bins + 1, own.rows, bins)
        if me == self.owner.class_holders[0]:
            engine.share_column(me, len(own.schema.classes) + 1, own.rows, own.classes)
        return SuppliedColumns(self.owner)


@dataclass(frozen=True)
class SuppliedColumns:
    owner: Owner
    is_fold: bool = False

    def without(self, fold: Fold) -> "SuppliedColumns":
        self.owner.engine.stand_by()
        return SuppliedColumns(self.owner, is_fold=True)

    def new_tree(self, journal: Journal) -> "UnseenTree":
        self.owner.engine.stand_by()
        return UnseenTree(self.owner, self.is_fold)

    def new_ensemble(self, journal: Journal) -> UnseenRounds:
        engine, owner = self.owner.engine, self.owner
        trees = OwnTrees(engine, owner.job, owner.own, owner.class_holders)
        return UnseenRounds(engine, trees, is_fold=self.is_fold, is_hidden=bool(owner.own.hidden))


@dataclass(frozen=True)
class UnseenTree:
    owner: Owner
    is_fold: bool
    remaining = None

    def replay(self) -> Sequence[ShapeNode]:
        return ()

    def advance(self) -> Sequence[ShapeNode]:
        engine = self.owner.engine
        engine.stand_by()
        columns = engine.link.learn(engine.holders[0], Disclosure.OWN_NODES, list[int])
        self.owner.place_thresholds(columns, XorShares.zeros(len(columns)))
        return ()

    def finish(self) -> Grown:
        if self.is_fold:
            return Grown((), None)
        link, first = self.owner.engine.link, self.owner.engine.holders[0]
        nodes, counts = link.learn(first, Disclosure.OWN_NODES, list[PieceNode]), None
        if link.me in self.owner.class_holders:
            counts = link.learn(first, Disclosure.NODE_COUNTS, ClassCounts)
        return Grown((), self.owner.piece(nodes, counts))
