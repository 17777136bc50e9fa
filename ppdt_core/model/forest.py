"""A trained model of either kind, whole or as one party's piece. One tree is a forest of one.

A row goes down each tree to a leaf. The leaves' vectors and the baselines add up to the row's
scores, and the link function turns those into its prediction.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ppdt_core.errors import DataError
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.links import LinkFunction
from ppdt_core.model.schema import Feature, NominalFeature, Schema, named_features
from ppdt_core.model.shape import children_of
from ppdt_core.model.trimming import trimmed
from ppdt_core.settings import Settings
from ppdt_core.tables.column_reading import AS_NAMED, ColumnReading
from ppdt_core.tables.table import column_key, has_two_spellings

SHARE_MODULUS = 2**64
Share = Annotated[int, Field(ge=0, lt=SHARE_MODULUS)]


class Missing(StrEnum):
    """Where a test sends a row whose value is missing, or is a category that the model lacks."""

    LEFT = "left"
    RIGHT = "right"
    EVERY_BRANCH = "every branch"  # in parts, by the weight of each branch's training rows
    WITH_OTHERS = "with others"  # down the branch that takes the categories that are not listed


class NodeShares(Settings):
    """One holder's additive shares of a node's numbers. Alone, they are uniformly random."""

    value: tuple[Share, ...] | None = None
    cover: Share | None = None
    gain: Share | None = None


class Scales(Settings):
    """What each kind of number was multiplied by, before it was rounded and shared."""

    value: float = Field(gt=0)  # also of the baselines
    cover: float = Field(default=1, gt=0)
    gain: float = Field(default=1, gt=0)

    def for_outcome(self, exponent: int) -> "Scales":
        """The scales in the outcome's own unit. See `Forest.outcome_exponent`."""
        value, gain = math.ldexp(self.value, -exponent), math.ldexp(self.gain, -2 * exponent)
        return Scales(value=value, cover=self.cover, gain=gain)


class TreeNode(Settings):
    """A leaf or a test. In a piece of a vertical model, what the party does not know is None.

    There are five tests:

    - With a `threshold`, a row goes left if its value is at most that.
    - With a `category`, a row goes left if its value is that.
    - With `listed` categories, each has a branch. Any other value takes the branch `others`.
    - With none of those, and a side for missing values, a row goes left only if it has no value.
    - With none of those, and no such side, each of the column's categories has its own branch.

    Boosted trees have the first, second and fourth. One tree that was trained under a floor has
    the first and third, and keeps rows whole. Without a floor it has the first and last, and sends
    a missing value down every branch.
    """

    branches: int = Field(default=0, ge=0)  # 0 for a leaf
    party: str | None = None  # the test's owner, or at a leaf the class owner. None: every party.
    column: str | None = None
    threshold: float | None = None
    category: str | None = None
    listed: tuple[str, ...] | None = None
    others: Annotated[int, Field(ge=0)] | None = None
    missing: Missing | None = None
    # Only where a missing value takes every branch, and the test's owner may not know `counts`:
    # for each branch a number that is 0 if no training row took it.
    weights: tuple[float, ...] | None = None
    # In one tree, the weight of each class's training rows. In a tree that was boosted on a
    # sample, the numbers of the sample's rows that lack and that have the tree's class.
    counts: tuple[float, ...] | None = None
    # What a boosted leaf adds to its score. At a test, what the node would add if it were a leaf.
    # One tree has none, because `Forest.leaf_values` works its vectors out from `counts`.
    value: tuple[float, ...] | None = None
    cover: float | None = None  # the sum of the training rows' Hessians
    gain: float | None = None  # how much the test lowered the loss
    shares: NodeShares | None = None  # at a holder, in place of the three above

    @property
    def weight(self) -> float:
        """How much of the training data reached the node."""
        if self.cover is not None:
            return self.cover
        return float(np.add.reduce(self.counts or ()))

    @property
    def is_empty(self) -> bool:
        return self.weight < EPSILON

    @property
    def score(self) -> float | None:
        """The one number in a boosted node's `value`."""
        return self.value[0] if self.value else None

    @property
    def has_missing_side(self) -> bool:
        return self.missing in (Missing.LEFT, Missing.RIGHT)

    @property
    def missing_branch(self) -> int | None:
        """The one branch that a missing value takes, if the test keeps rows whole."""
        if self.has_missing_side:
            return 0 if self.missing is Missing.LEFT else 1
        return self.others

    @property
    def is_multiway(self) -> bool:
        """Whether the node's test has a branch for each category."""
        has_operand = any(each is not None for each in (self.threshold, self.category, self.listed))
        return self.column is not None and not has_operand and not self.has_missing_side


# One tree, level by level. A node's position is its number, and the root is number 0.
Nodes = Sequence[TreeNode]


def children_in(tree: Nodes) -> list[range]:
    """The numbers of each node's children."""
    return children_of([node.branches for node in tree])


def missing_parts(tree: Nodes, children: range) -> list[float]:
    """The part of a row that each child gets, if its missing value takes every branch."""
    weights = [tree[child].weight for child in children]
    total = sum(weights)
    return [0.0 if weight < EPSILON else weight / total for weight in weights]


class Forest(Settings):
    """It keeps only the columns and thresholds that its tests use.

    A tree whose tests list categories keeps no other category, since a name alone can tell that
    somebody has a rare value. Boosted trees keep all of a tested column's, because one that no test
    names still goes another way than a missing value.

    A piece of a vertical model has every tree's shape, but only its own party's tests. It has the
    label and the classes only if its party has the class.
    """

    link: LinkFunction
    label: str = ""
    classes: tuple[str, ...] = ()  # in code point order; none in regression
    categories: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # of the nominal columns
    # The columns in which training told two spellings apart, although `categories` do not show it.
    case_sensitive: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()  # the columns whose thresholds are days since 1970-01-01
    # How the tested columns were read, where the table does not have the model's names and values.
    readings: dict[str, ColumnReading] = Field(default_factory=dict)
    # In an export, each horizontal site's reading of the columns in which the sites differ.
    site_readings: dict[str, dict[str, ColumnReading]] = Field(default_factory=dict)
    trees: tuple[tuple[TreeNode, ...], ...] = Field(min_length=1)  # boosted ones round by round
    # For each tree, the score that it adds to. One tree's vectors fill all scores, starting at 0.
    adds_to: tuple[Annotated[int, Field(ge=0)], ...] = (0,)
    baselines: tuple[float, ...] = ()  # where each score of boosted trees starts
    baseline_shares: tuple[Share, ...] = ()  # at a holder, in place of the baselines
    scales: Scales | None = None  # set exactly if the piece has shares
    # In a vertical regression the holders' shares are of the outcome divided by 2 to this power.
    # Only a party with the outcome knows it.
    outcome_exponent: int | None = None

    @classmethod
    def one_tree(cls, schema: Schema, nodes: Iterable[TreeNode]) -> Self:
        """The tests of `nodes` are of the schema's columns."""
        tree = tuple(nodes)
        categories, dates = _tested_columns(schema, [tree])
        case_sensitive = (
            each.name
            for each in schema.features
            if isinstance(each, NominalFeature)
            and has_two_spellings(each.values)
            and not has_two_spellings(categories.get(each.name, each.values))
        )
        return cls(
            link=LinkFunction.PROPORTIONS,
            label=schema.label,
            classes=schema.classes,
            categories=categories,
            case_sensitive=tuple(sorted(case_sensitive)),
            dates=tuple(sorted(dates)),
            trees=(tree,),
        )

    @classmethod
    def boosted(
        cls,
        schema: Schema,
        link: LinkFunction,
        trees: Sequence[Nodes],
        *,
        scores: int,
        baselines: Sequence[float] = (),
        baseline_shares: Sequence[int] = (),
        scales: Scales | None = None,
    ) -> Self:
        """Each round has one tree for each of the `scores`, in their order."""
        categories, dates = _tested_columns(schema, trees)
        return cls(
            link=link,
            label=schema.label,
            classes=schema.classes,
            categories=categories,
            dates=tuple(dates),
            trees=tuple(map(tuple, trees)),
            adds_to=tuple(number % scores for number in range(len(trees))),
            baselines=tuple(baselines),
            baseline_shares=tuple(baseline_shares),
            scales=scales,
        )

    @property
    def is_boosted(self) -> bool:
        return self.link is not LinkFunction.PROPORTIONS

    @property
    def is_whole_row_tree(self) -> bool:
        """Whether this is one tree, and its known tests send each row down a single branch."""
        return not self.is_boosted and any(t.missing_branch is not None for t in self.tests())

    @property
    def is_regression(self) -> bool:
        return self.link is LinkFunction.IDENTITY

    @property
    def has_samples(self) -> bool:
        """Whether the trees were boosted by the earlier method, which counted a sample's rows."""
        return self.is_boosted and self.trees[0][-1].counts is not None

    @property
    def has_statistics(self) -> bool:
        """Whether the nodes' weights and gains are known. Only an export opens boosted trees'."""
        last_leaf = self.trees[0][-1]
        return last_leaf.counts is not None or last_leaf.cover is not None

    @property
    def score_count(self) -> int:
        return max(self.adds_to) + 1 if self.is_boosted else len(self.classes)

    @property
    def rounds(self) -> int:
        return self.adds_to.count(0)

    @property
    def score_names(self) -> tuple[str, ...]:
        """The class that each score is of, or in regression the label. A piece may know none."""
        return self.link.score_names(self.label, self.classes)

    @property
    def has_label(self) -> bool:
        """Whether this piece is of a party with the class, or in regression with the outcome."""
        return bool(self.label or self.classes)

    @property
    def class_owner(self) -> str | None:
        """The party that works out a record's prediction. None: whoever has the record."""
        return self.trees[0][-1].party

    def trees_of(self, score: int) -> list[Nodes]:
        """The boosted trees that add to one score, in the order of their rounds."""
        return [tree for tree, own in zip(self.trees, self.adds_to, strict=True) if own == score]

    def score_bounds(self) -> list[float]:
        """For each score of boosted trees, a distance from 0 that no row's exceeds."""
        bounds = [abs(baseline) for baseline in self.baselines]
        for tree, score in zip(self.trees, self.adds_to, strict=True):
            bounds[score] += max(abs(node.score or 0.0) for node in tree if not node.branches)
        return bounds

    def first_rounds(self, rounds: int) -> Self:
        """The model as it was after so many rounds."""
        kept = rounds * len(self.trees) // self.rounds
        return self.model_copy(update={"trees": self.trees[:kept], "adds_to": self.adds_to[:kept]})

    def tests(self) -> Iterator[TreeNode]:
        """The tests that this forest knows, tree by tree."""
        return (node for tree in self.trees for node in tree if node.column is not None)

    def features(self) -> dict[str, Feature]:
        """The tested columns in the order of their first tests, with their thresholds as edges."""
        tests = ((node.column or "", node.threshold) for node in self.tests())
        return named_features(tests, self.categories, self.dates, self.readings)

    def with_readings(self, readings: Mapping[str, ColumnReading]) -> Self:
        """For the table whose columns were read in these ways, and for no other."""
        by_key = {column_key(name): each for name, each in readings.items()}
        needed = {
            name: trimmed(by_key.get(column_key(name), AS_NAMED), feature)
            for name, feature in self.features().items()
        }
        kept = {name: each for name, each in needed.items() if each != AS_NAMED}
        return self.model_copy(update={"readings": kept, "site_readings": {}})

    def leaf_values(self, tree: Nodes) -> dict[int, NDArray[np.float64]]:
        """The vector in each of a tree's leaves, by the leaf's number.

        In one tree it is the proportions of the classes among the leaf's training rows. A leaf
        that no training row reached takes its parent's.
        """
        self.require_no_shares()
        leaves = [number for number, node in enumerate(tree) if not node.branches]
        if self.is_boosted:
            return {leaf: np.array(tree[leaf].value or (0.0,)) for leaf in leaves}
        counts = np.array([node.counts for node in tree], np.float64)
        weights = counts.sum(axis=1)
        parents = [0, *(number for number, node in enumerate(tree) for _ in range(node.branches))]
        sources = [parents[leaf] if weights[leaf] < EPSILON else leaf for leaf in leaves]
        return dict(zip(leaves, counts[sources] / weights[sources, None], strict=True))

    @property
    def has_shared_leaves(self) -> bool:
        """A holder of a horizontal model has shares too, but knows the leaves in the clear."""
        return bool(self.baseline_shares)

    def require_no_shares(self) -> None:
        if self.has_shared_leaves:
            raise DataError(
                "This piece of the model has only one holder's shares of the leaves, which mean "
                "nothing alone.",
                fix="Use `ppdt-miner predict`, or export the model to join the holders' pieces.",
            )

    def require_whole(self) -> None:
        """Raises DataError unless the forest can predict without any other party."""
        self.require_no_shares()
        for tree in self.trees:
            for node in tree:
                if node.branches:
                    is_known = node.column is not None
                else:
                    is_known = bool(node.value if self.is_boosted else node.counts)
                if not is_known:
                    raise DataError(
                        "This piece of the model lacks other parties' tests or leaves.",
                        fix="Use `ppdt-miner predict`, or export the model to join the pieces.",
                    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self.adds_to) != len(self.trees):
            raise ValueError("each tree needs a score to add to")
        if not set(self.case_sensitive) <= set(self.categories):
            raise ValueError("a case-sensitive column needs categories")
        for tree in self.trees:
            children_in(tree)  # raises unless the nodes form a tree
            for node in tree:
                self._check_test(node)
                self._check_numbers(node)
        if self.readings or self.site_readings:
            self._check_readings()
        if self.is_boosted:
            self._check_scores()
        elif len(self.trees) > 1 or self.adds_to != (0,) or self.baselines:
            raise ValueError("class proportions come from exactly one tree")
        if self.is_whole_row_tree:
            self._check_whole_rows()
        return self

    def _check_readings(self) -> None:
        names = [*self.readings, *self.site_readings]
        if len(set(names)) < len(names) or not set(names) <= self.features().keys():
            raise ValueError("a reading is of a column that is not tested, or has another")
        sites = {frozenset(by_site) for by_site in self.site_readings.values()}
        if len(sites) > 1 or not all(sites):
            raise ValueError("the columns' readings are not of the same sites")

    def _check_test(self, node: TreeNode) -> None:
        if self.is_boosted and node.branches not in (0, 2):
            raise ValueError("a test needs two branches")
        operands = sum(each is not None for each in (node.threshold, node.category, node.listed))
        if node.column is None:
            if operands or node.missing or node.others is not None:
                raise ValueError("a test needs a column")
            return
        if operands > 1:
            raise ValueError("a test has more than one of a threshold, a category and a list")
        self._check_missing_rule(node)
        values = self.categories.get(node.column)
        named = node.listed or (() if node.category is None else (node.category,))
        if not set(named) <= set(values or ()):
            raise ValueError("a test does not fit its column, which lacks one of its categories")
        if values is not None and (node.threshold is not None or node.column in self.dates):
            raise ValueError("a test does not fit its column, which has categories")
        if node.listed is not None:
            fits = node.branches == len(node.listed) == len(set(node.listed)) > 1
        else:
            fits = node.branches == (len(values or ()) if node.is_multiway else 2)
        if not fits or not (node.others or 0) < node.branches:
            raise ValueError("a node's branches do not fit its test")
        if node.weights is not None and len(node.weights) != node.branches:
            raise ValueError("a node's weights do not fit its branches")

    def _check_missing_rule(self, test: TreeNode) -> None:
        if self.is_boosted:
            fits = test.has_missing_side
        elif test.has_missing_side:
            fits = test.threshold is not None
        else:
            fits = test.missing is not None and test.category is None
        if not fits:
            raise ValueError("a test or its rule for missing values does not fit the kind of model")
        has_others = test.missing is Missing.WITH_OTHERS
        if not has_others == (test.listed is not None) == (test.others is not None):
            raise ValueError(
                "a test needs all or none of a list of categories, a branch for the others, and "
                "the rule that missing values go with those"
            )
        if test.weights is not None and test.missing is not Missing.EVERY_BRANCH:
            raise ValueError("a test that keeps rows whole has no weights")

    def _check_whole_rows(self) -> None:
        if any(test.missing is Missing.EVERY_BRANCH for test in self.tests()):
            raise ValueError("some of a tree's tests keep rows whole, and others divide them")
        kept = {name: sorted(values) for name, values in self.categories.items()}
        if kept != {name: sorted(each) for name, each in _listed_in(self.trees).items()}:
            raise ValueError("the tree's categories are not exactly those that its tests list")

    def _check_numbers(self, node: TreeNode) -> None:
        if not self.is_boosted and len(node.counts or ()) != len(self.classes):
            raise ValueError("a node's counts do not fit the classes")
        if node.shares is not None and self.scales is None:
            raise ValueError("shares need their scales")
        for value in (node.value, node.shares.value if node.shares else None):
            if value is not None and (len(value) != 1 or not self.is_boosted):
                raise ValueError("a boosted node's value is one number, and one tree has none")

    def _check_scores(self) -> None:
        scores = self.score_count
        if any(self.adds_to.count(score) != self.rounds for score in range(scores)):
            raise ValueError("the scores do not have one tree for each round")
        if self.link is LinkFunction.IDENTITY and self.classes:
            raise ValueError("a regression has no classes")
        if self.link is LinkFunction.LOGISTIC and len(self.classes) not in (0, 2):
            raise ValueError("the logistic link needs two classes")
        if self.link.score_count(len(self.classes) or scores) != scores:
            raise ValueError("the trees do not fit the classes")
        if {len(self.baselines), len(self.baseline_shares)} - {0, scores}:
            raise ValueError("the baselines do not fit the trees")
        if self.baseline_shares and self.scales is None:
            raise ValueError("shares need their scales")


def _listed_in(trees: Iterable[Nodes]) -> dict[str, set[str]]:
    """For each column that has such tests, the categories that any of them lists."""
    listed: dict[str, set[str]] = {}
    for tree in trees:
        for node in tree:
            if node.column is not None and node.listed is not None:
                listed.setdefault(node.column, set()).update(node.listed)
    return listed


def _tested_columns(
    schema: Schema, trees: Sequence[Nodes]
) -> tuple[dict[str, tuple[str, ...]], list[str]]:
    """The categories of the tested nominal columns, and the names of the tested date columns."""
    names = {node.column for tree in trees for node in tree}
    listed, categories, dates = _listed_in(trees), {}, []
    for feature in schema.features:
        if feature.name not in names:
            continue
        if isinstance(feature, NominalFeature):
            kept = listed.get(feature.name, set(feature.values))
            categories[feature.name] = tuple(each for each in feature.values if each in kept)
        elif feature.dates:
            dates.append(feature.name)
    return categories, dates
