"""The stored forms of a trained model, at a party and at the miner. See docs/formats.md."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from ppdt_core.jobs.job import Job
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.metrics.quality import Scores
from ppdt_core.model import prediction
from ppdt_core.model.ensemble import Ensemble, EnsembleNode
from ppdt_core.model.schema import Feature, NominalFeature, Schema, named_features
from ppdt_core.model.shape import ShapeNode, Sizes, children_of
from ppdt_core.model.tree import Node, Split, Tree
from ppdt_core.settings import Settings, readable_up_to
from ppdt_core.tables.table import Table


class Stored(Settings):
    version: int
    run: str
    partition: Partition
    parties: tuple[str, ...]  # those with a table
    training: TrainingOptions


class Shape(Stored):
    """The miner's record of a model."""

    version: Annotated[int, readable_up_to(2)] = 1  # 2 if it has a field that 1 did not
    sizes: Sizes
    nodes: tuple[ShapeNode, ...]  # of boosted trees, one tree after another
    classes: tuple[str, ...] = ()  # these three are from the latest evaluation, if any
    confusion: tuple[tuple[int, ...], ...] = ()
    scores: Scores | None = None
    lone_holders: tuple[str, ...] | None = None  # if they trained it without a dealer


class StoredNode(Settings):
    """In a vertical model, only `branches` and `party` are known to every party."""

    branches: int = 0
    party: str | None = None  # the test's owner, or who answers at a leaf. None: every party.
    column: str | None = None
    threshold: float | None = None
    weights: tuple[float, ...] | None = None  # of the branches, for a vertical test's owner
    counts: tuple[float, ...] | None = None


class Kept(Stored):
    """What a party stores of any model."""

    version: Annotated[int, readable_up_to(2)] = 1
    identity: str | None = None  # from version 2: of its training, which no miner can choose
    miner: str | None = None  # from version 2: who may replace it

    @property
    def training_identity(self) -> str:
        """What a release is bound to. An identity is longer than any run's ID."""
        return self.identity or self.run

    def for_keeping(self, identity: str, miner: str) -> Self:
        return self.model_copy(update={"version": 2, "identity": identity, "miner": miner})

    def for_miner(self) -> Self:
        """As every release of the miner reads it."""
        return self.model_copy(update={"version": 1, "identity": None, "miner": None})


class Model(Kept):
    """A party's piece of one tree. It keeps only the columns and thresholds that are tested."""

    label: str = ""
    classes: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]]
    dates: tuple[str, ...] = ()  # the columns whose thresholds are days since 1970-01-01
    nodes: tuple[StoredNode, ...]  # level by level

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        self.children()
        for node in self.nodes:
            values = self.categories.get(node.column or "", ())
            if node.column and node.branches != (len(values) if node.threshold is None else 2):
                raise ValueError("a node's branches do not fit its test")
            if len(node.counts or ()) != len(self.classes):
                raise ValueError("a node's counts do not fit the classes")
        return self

    @classmethod
    def of_tree(cls, job: Job, parties: Sequence[str], tree: Tree) -> "Model":
        nodes = [
            StoredNode(branches=len(node.children), counts=tuple(node.counts.tolist()))
            for node in tree.root.walk()
        ]
        tests = {k: node.split for k, node in enumerate(tree.root.walk()) if node.split}
        return cls.of_nodes(job, parties, tree.schema, nodes, tests)

    @classmethod
    def of_nodes(
        cls,
        job: Job,
        parties: Sequence[str],
        schema: Schema,
        nodes: Sequence[StoredNode],
        tests: Mapping[int, Split],
    ) -> "Model":
        """`tests` has the splits that this party knows, by node, in terms of its `schema`."""
        named, categories, dates = list(nodes), {}, set()
        for number, split in tests.items():
            feature = schema.features[split.column]
            test: dict[str, object] = {"column": feature.name}
            if isinstance(feature, NominalFeature):
                categories[feature.name] = feature.values
            else:
                test["threshold"] = float(feature.edges[split.cut])
                dates |= {feature.name} if feature.dates else set()
            named[number] = nodes[number].model_copy(update=test)
        return cls(
            run=job.run,
            partition=job.partition,
            parties=tuple(parties),
            training=job.training,
            label=schema.label,
            classes=schema.classes,
            categories=categories,
            dates=tuple(sorted(dates)),
            nodes=tuple(named),
        )

    def joined(self, other: "Model") -> "Model":
        """What the two pieces know together."""
        nodes = _joined_nodes(self.nodes, other.nodes)
        return self.model_copy(update={"nodes": nodes, **_joined_columns(self, other)})

    def children(self) -> list[range]:
        return children_of([node.branches for node in self.nodes])

    def features(self) -> dict[str, Feature]:
        """The columns that this piece tests, each with its thresholds as edges."""
        tests = ((node.column, node.threshold) for node in self.nodes if node.column)
        return named_features(tests, self.categories, self.dates)

    @property
    def answering(self) -> str | None:
        """Who works out a record's probabilities. None: whoever has the record."""
        return self.nodes[-1].party

    def probabilities(self, table: Table) -> NDArray[np.float64]:
        return prediction.probabilities(self.tree(), table)

    def tree(self) -> Tree:
        """Only for a horizontal model, or for all pieces joined."""
        features = self.features()
        positions = {name: position for position, name in enumerate(features)}
        nodes = [Node(np.array(node.counts)) for node in self.nodes]
        for node, stored, below in zip(nodes, self.nodes, self.children(), strict=True):
            if stored.column:
                node.split = Split(positions[stored.column], cut_of(stored, features))
                node.children = [nodes[k] for k in below]
        return Tree(Schema(tuple(features.values()), self.label, self.classes), nodes[0])


class BoostedModel(Kept, Ensemble):
    """A party's piece of boosted trees. Of a vertical one, only the holders have the leaves."""

    holders: tuple[str, str] | None = None

    @classmethod
    def of_ensemble(
        cls,
        job: Job,
        parties: Sequence[str],
        piece: Ensemble,
        holders: tuple[str, str] | None = None,
    ) -> "BoostedModel":
        facts = {"run": job.run, "partition": job.partition, "training": job.training}
        return cls.model_validate({**facts, "parties": parties, "holders": holders, **dict(piece)})

    @property
    def answering(self) -> str | None:
        return self.trees[0][-1].party

    def joined(self, other: "BoostedModel") -> "BoostedModel":
        """What the two pieces know together."""
        trees = tuple(map(_joined_nodes, self.trees, other.trees))
        known = {"trees": trees, "baselines": self.baselines or other.baselines}
        return self.model_copy(update=known | _joined_columns(self, other))


Piece = Model | BoostedModel
AnyNode = TypeVar("AnyNode", StoredNode, EnsembleNode)


def whole(piece: Piece) -> Tree | Ensemble:
    """Only for a horizontal model, or for all pieces joined."""
    return piece.tree() if isinstance(piece, Model) else piece


def _joined_nodes(own: Sequence[AnyNode], others: Sequence[AnyNode]) -> tuple[AnyNode, ...]:
    pairs = zip(own, others, strict=True)
    return tuple(
        node.model_copy(update=other.model_dump(exclude_none=True)) for node, other in pairs
    )


def _joined_columns(own: Piece, other: Piece) -> dict[str, object]:
    known: dict[str, object] = {
        "categories": own.categories | other.categories,
        "dates": tuple(sorted({*own.dates, *other.dates})),
    }
    return known | ({"label": other.label, "classes": other.classes} if other.classes else {})


def cut_of(node: StoredNode, features: Mapping[str, Feature]) -> int | None:
    feature = features[node.column or ""]
    if isinstance(feature, NominalFeature) or node.threshold is None:
        return None
    return int(np.searchsorted(feature.edges, node.threshold))
