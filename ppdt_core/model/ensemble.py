"""Boosted trees by their columns' names, whole or as one party's piece, and what they predict."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from ppdt_core.learning.boosting import SCORE_BITS, GrownTree, TwoWay, scored_classes
from ppdt_core.model.prediction import bins_by_name
from ppdt_core.model.schema import Feature, NominalFeature, Schema, named_features
from ppdt_core.model.shape import children_of
from ppdt_core.settings import Settings
from ppdt_core.tables.table import MISSING, Table


class EnsembleNode(Settings):
    """A leaf, or a test with two branches. A vertical piece lacks what its party does not know.

    A row goes left if its value is at most `threshold`, or is `category`. A missing value or an
    unseen category goes left if `missing_left`. A test with neither sends only those left.
    """

    branches: int = 0
    party: str | None = None  # the test's owner, or who answers at a leaf. None: every party.
    column: str | None = None
    threshold: float | None = None
    category: str | None = None
    missing_left: bool | None = None
    counts: tuple[int, int] | None = None  # of the sample's rows that lack and have the class
    score: float | None = None  # what a leaf adds to its class's log odds


class Ensemble(Settings):
    label: str = ""
    classes: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]]  # of the nominal columns that are tested
    dates: tuple[str, ...] = ()  # the columns whose thresholds are days since 1970-01-01
    baselines: tuple[float, ...] = ()  # where the score of each of `scored_classes` starts
    # Round by round, a tree for each of `scored_classes`. Each is listed level by level.
    trees: tuple[tuple[EnsembleNode, ...], ...]

    @model_validator(mode="after")
    def _are_trees(self) -> Self:
        for tree in self.trees:
            children_of([node.branches for node in tree])
            for node in tree:
                values = self.categories.get(node.column or "")
                if node.branches not in ((2,) if node.column else (0, 2)):
                    raise ValueError("a test needs two branches")
                if (node.category is not None and node.category not in (values or ())) or (
                    node.threshold is not None and values is not None
                ):
                    raise ValueError("a test does not fit its column")
        scores = len(scored_classes(len(self.classes)))
        if self.classes and (len(self.baselines) != scores or len(self.trees) % scores):
            raise ValueError("the baselines or the trees do not fit the classes")
        return self

    @classmethod
    def grown(
        cls, schema: Schema, baselines: Sequence[int], trees: Iterable[GrownTree]
    ) -> "Ensemble":
        return cls.of(
            schema, baselines, [[named(schema, *node) for node in tree] for tree in trees]
        )

    @classmethod
    def of(
        cls, schema: Schema, baselines: Sequence[int], trees: Sequence[Sequence[EnsembleNode]]
    ) -> "Ensemble":
        names = {node.column for tree in trees for node in tree}
        tested = [feature for feature in schema.features if feature.name in names]
        return Ensemble(
            label=schema.label,
            classes=schema.classes,
            categories={f.name: f.values for f in tested if isinstance(f, NominalFeature)},
            dates=tuple(f.name for f in tested if not isinstance(f, NominalFeature) and f.dates),
            baselines=tuple(each / 2**SCORE_BITS for each in baselines),
            trees=tuple(map(tuple, trees)),
        )

    def tests(self) -> Iterator[EnsembleNode]:
        """Those that this piece knows, in order."""
        return (node for tree in self.trees for node in tree if node.column is not None)

    def features(self) -> dict[str, Feature]:
        tests = ((node.column or "", node.threshold) for node in self.tests())
        return named_features(tests, self.categories, self.dates)

    @property
    def rounds(self) -> int:
        return len(self.trees) // len(self.baselines)

    def probabilities(self, table: Table) -> NDArray[np.float64]:
        """(rows, classes). Only for a horizontal model, or for all pieces joined."""
        return next(self.stages(table, [self.rounds]))

    def stages(self, table: Table, rounds: Collection[int]) -> Iterator[NDArray[np.float64]]:
        """The `probabilities` after each of these numbers of rounds."""
        outcomes, scores = Outcomes(self, table), np.zeros((len(self.baselines), table.rows))
        for number, tree in enumerate(self.trees):
            for node, rows in zip(tree, outcomes.reaching(tree), strict=True):
                if not node.branches:
                    scores[number % len(scores), rows] += node.score or 0.0
            if (number + 1) / len(scores) in rounds:
                yield self.probabilities_from(scores)

    def probabilities_from(self, added: NDArray[np.float64]) -> NDArray[np.float64]:
        """`added` is (scored classes, rows): what the leaves add up to, without the baselines."""
        return probabilities_of(added.T + self.baselines, len(self.classes))


def probabilities_of(scores: NDArray[np.float64], classes: int) -> NDArray[np.float64]:
    """From (rows, scored classes) log odds."""
    if classes == 2:
        scores = np.hstack([-scores, scores])
    logs = -np.logaddexp(0, -scores)  # of the logistic function
    odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


class Outcomes:
    """Which way a table's rows go at the tests that a piece knows."""

    def __init__(self, piece: Ensemble, table: Table) -> None:
        self._features = piece.features()
        self._bins, self._rows = bins_by_name(table, self._features), table.rows

    def reaching(self, tree: Sequence[EnsembleNode]) -> list[NDArray[np.intp]]:
        """The rows at each node of a tree whose tests are all known."""
        found = [np.arange(self._rows)]
        for node, rows in zip(tree, found, strict=True):
            if node.branches:
                left = self.goes_left(node, rows)
                found += [rows[left], rows[~left]]
        return found

    def goes_left(self, node: EnsembleNode, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        feature, bins = self._features[node.column or ""], self._bins[node.column or ""][rows]
        left = np.zeros(len(rows), np.bool_)
        if isinstance(feature, NominalFeature):
            left = left if node.category is None else bins == feature.values.index(node.category)
        elif node.threshold is not None:
            left = bins <= np.searchsorted(feature.edges, node.threshold)
        return np.where(bins == MISSING, bool(node.missing_left), left)


def named(
    schema: Schema, counts: tuple[int, int] | None, test: TwoWay | None, score: int | None
) -> EnsembleNode:
    """A node whose test, if it has one, is of a column of `schema`."""
    if test is None:
        return EnsembleNode(counts=counts, score=None if score is None else score / 2**SCORE_BITS)
    feature, condition = schema.features[test.column], dict[str, Any]()
    if test.stop and isinstance(feature, NominalFeature):
        condition["category"] = feature.values[test.start]
    elif test.stop and not isinstance(feature, NominalFeature):
        condition["threshold"] = float(feature.edges[test.stop - 1])
    return EnsembleNode(
        branches=2, column=feature.name, missing_left=test.missing_left, counts=counts, **condition
    )
