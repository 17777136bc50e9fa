"""Vertical training with no third party. Every party follows the tree and its own constraints."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Disclosure
from ppdt_core.errors import DataError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.boosting.floor import too_few_to_train
from ppdt_core.learning.nodes import Node, Split, tree_with_tests
from ppdt_core.learning.options import Algorithm
from ppdt_core.learning.plain_scoring import Choice, Histogram, score_column
from ppdt_core.learning.pruning import Branch
from ppdt_core.learning.rules import class_weights, is_many_valued, may_split, rows_that_count
from ppdt_core.limits import MAX_COMMUTATIVE_ROWS
from ppdt_core.model.forest import TreeNode
from ppdt_core.model.schema import NominalFeature, NumericFeature
from ppdt_core.model.shape import Sizes
from ppdt_party.matching.vertical_schema import OwnColumns
from ppdt_party.mpc.cipher.counting import Kept
from ppdt_party.mpc.cipher.curve import seconds_per_operation
from ppdt_party.mpc.cipher.intersection import all_equal
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.sums import open_sum
from ppdt_party.oversight.roster import Roster
from ppdt_party.training.commutative.compare_gain import MASKED_WIDTH, SCORE_WIDTH, GainComparison
from ppdt_party.training.commutative.passes import Passes, Question
from ppdt_party.training.growth import Growth
from ppdt_party.training.journal import Journal, OwnedSplit
from ppdt_party.training.phases import Fold

_OPAQUE = -1  # the column of another party's test


@dataclass(eq=False)
class Constraints:
    """This party's constraint set at a node."""

    kept: Kept  # the rows that pass its own tests on the path
    spent: frozenset[int] = frozenset()  # its nominal columns among those tests
    # Whether a search has just counted these rows, and if so its (bins + 1, classes) table for each
    # of this party's columns. The last line is for the categories that a floor leaves out.
    searched: bool = False
    tables: dict[int, NDArray[np.float64]] = field(default_factory=dict)


def needs_shares(problem: str) -> DataError:
    return DataError(
        f"The commutative protocol cannot train on {problem}.",
        fix="Use --protocol shares.",
        shareable=True,
    )


def require_few_rows(rows: int) -> None:
    if rows > MAX_COMMUTATIVE_ROWS:
        raise needs_shares(f"more than {MAX_COMMUTATIVE_ROWS:,} rows")


def agree_on_sizes(
    link: Link, job: Job, roster: Roster, own: OwnColumns, progress: Callable[[int], None]
) -> "AlignedColumns":
    """Gives: each owner, its numbers of columns and bins, and its speed. Learns: each, the sums."""
    features = own.schema.features
    bins = sum(each.bins for each in features)
    # The passes, the comparisons, and the trials of a typical node's values.
    operations = len(features) * (6 * own.rows + 4 * (MASKED_WIDTH + SCORE_WIDTH))
    operations += bins * own.rows // 16
    totals = [
        len(features),
        len(own.schema.classes) if link.me == roster.class_owner else 0,
        bins,
        sum(isinstance(each, NumericFeature) and each.binned for each in features),
        round(1000 * operations * seconds_per_operation()),
    ]
    columns, classes, bins, binned, milliseconds = open_sum(
        link, roster.owners, catalogue.general.TABLE_SIZE, totals
    ).tolist()
    sizes = Sizes(own.rows, columns, classes, bins, binned, milliseconds / 1000)
    return AlignedColumns(link, job, roster, own, sizes, progress)


@dataclass(frozen=True)
class AlignedColumns:
    link: Link
    job: Job
    roster: Roster
    own: OwnColumns
    sizes: Sizes
    progress: Callable[[int], None]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.own.schema.classes

    def trained_ids(self) -> list[str]:
        return self.own.ids()

    def load(self) -> "ConstrainedRows":
        """Learns: each owner, the class counts, and whether every column has many categories."""
        link, own, roster = self.link, self.own, self.roster
        kept, sizes = np.ones(own.rows, np.bool_), []
        if own.classes is not None:
            kept = own.classes < len(own.schema.classes)
            sizes = np.bincount(own.classes[kept], minlength=len(own.schema.classes)).tolist()
            if sum(sizes) < (floor := self.job.training.min_branch):
                raise too_few_to_train(floor, by_party=False)
        (sizes,) = _counts_from(
            link, catalogue.commutative.NODE_COUNTS, roster.owners, roster.class_owner, [sizes]
        )
        table_rows = rows_that_count(own.rows, sum(sizes), self.job.training)
        many = [
            isinstance(each, NominalFeature) and is_many_valued(each.bins, table_rows)
            for each in own.schema.features
        ]
        # The tokens are equal only if every party has nothing but many-valued columns. Those are
        # left out of the average gain, as in J48, unless that would leave none.
        token = b"all many" if all(many) else os.urandom(16)
        none_left = all_equal(link, roster.owners, token, catalogue.commutative.COLUMN_SIZES)
        return ConstrainedRows(self, kept, sizes, [none_left or not each for each in many])


class ConstrainedRows:
    def __init__(
        self, aligned: AlignedColumns, kept: Kept, class_sizes: list[int], averaged: list[bool]
    ) -> None:
        """`kept` marks the rows with a class, and `averaged` the columns in the average gain."""
        self._link = aligned.link
        self._job = aligned.job
        self._own = aligned.own
        self._owners = aligned.roster.owners
        self._class_owner = aligned.roster.class_owner
        self._kept = kept
        self._class_sizes = class_sizes
        self._averaged = averaged
        # Rows are counted and told unweighted, and each party weighs them itself.
        self._by_class = class_weights(np.array(class_sizes, float), self._job.training)
        self._passes = Passes(self._link, aligned.roster, self._own, class_sizes, aligned.progress)

    def new_model(self, journal: Journal) -> Growth[Constraints]:
        root = Branch(Constraints(self._kept), self._by_class * self._class_sizes)
        return Growth(self, root, self._job.training, journal)

    def without(self, fold: Fold, engine: object, report: object) -> NoReturn:
        raise needs_shares("folds that no party knows")

    def party_of(self, node: Node) -> str:
        return _owner(node.split) if node.split else self._class_owner

    def hand_out(self, root: Node) -> Piece:
        """This party's piece: the shape, its own tests and, if it has the class, the counts."""
        nodes = []
        own_tests = {}
        for number, node in enumerate(root.walk()):
            party = self.party_of(node)
            weights = None
            if node.split and party == self._link.me:
                own_tests[number] = node.split
                if node.split.largest is None:
                    weights = tuple(child.weight for child in node.children)
            counts = None if self._own.classes is None else tuple(node.counts.tolist())
            nodes.append(
                TreeNode(branches=len(node.children), party=party, weights=weights, counts=counts)
            )
        tree = tree_with_tests(self._own.schema, nodes, own_tests)
        return Piece.of(self._job, self._owners, tree)

    def is_worth_searching(self, node: Branch[Constraints]) -> bool:
        return may_split(node.counts, self._job.training)

    def search(self, nodes: Sequence[Branch[Constraints]]) -> list[Split | None]:
        """Find each node's best test.

        Gives: each owner, its columns and its constraint sets.
        Learns: each owner, its own columns' counts by value and class, how their scores compare
        with the others' (see `GainComparison`), and which party wins each node.
        """
        constraints = [node.rows for node in nodes]
        every_column = range(len(self._own.schema.features))
        columns = [[k for k in every_column if k not in each.spent] for each in constraints]
        comparison = GainComparison(self._link, self._owners, list(map(len, columns)))
        self._count_columns(constraints, columns, comparison.columns)

        choices = [self._choices(node.rows, float(node.counts.sum())) for node in nodes]
        winners = comparison.winners(self._scores(comparison, choices))
        splits: list[Split | None] = []
        for own_choices, winner in zip(choices, winners, strict=True):
            if winner is None:
                splits.append(None)
                continue
            party, place = winner
            choice = None if place is None else own_choices[place]
            if choice is None:
                splits.append(OwnedSplit(_OPAQUE, None, party))
            else:
                splits.append(OwnedSplit(**vars(choice.split), owner=party))
        return splits

    def _count_columns(
        self,
        nodes: Sequence[Constraints],
        own_columns: Sequence[Sequence[int]],
        column_counts: Mapping[str, Sequence[int]],
    ) -> None:
        """Make a pass for every party's columns at each node, and keep this party's own tables."""
        bins, features = self._own.bins, self._own.schema.features
        questions = []
        for owner in self._owners:
            for node, own, count in zip(nodes, own_columns, column_counts[owner], strict=True):
                if owner == self._link.me:
                    questions += [
                        Question(owner, node.kept, bins[k], features[k].bins + 1) for k in own
                    ]
                else:
                    questions += [Question(owner, node.kept)] * count
        tables = iter(self._passes.count(questions))
        for node, own in zip(nodes, own_columns, strict=True):
            node.searched = True
            node.tables = {column: next(tables) for column in own}

    def _choices(self, constraints: Constraints, weight: float) -> list[Choice | None]:
        options, features = self._job.training, self._own.schema.features
        choices = []
        for column, table in constraints.tables.items():
            histogram = Histogram.of_one_party(table * self._by_class, self._by_class)
            choices.append(score_column(column, features[column], histogram, weight, options))
        return choices

    def _scores(
        self, comparison: GainComparison, choices: Sequence[Sequence[Choice | None]]
    ) -> list[list[float]]:
        """What each own column runs with: its ratio if it is eligible, else 0."""
        gains = [[each.gain if each else 0.0 for each in node] for node in choices]
        if self._job.training.algorithm is Algorithm.ID3:
            return gains
        averaged = [
            [c.gain for c in node if c and self._averaged[c.split.column]] for node in choices
        ]
        return [
            [
                each.ratio if each and eligible else 0.0
                for each, eligible in zip(node, bits, strict=True)
            ]
            for node, bits in zip(choices, comparison.reach_average(gains, averaged), strict=True)
        ]

    def divide(
        self, requests: Sequence[tuple[Constraints, Split]], *, raising: bool = False
    ) -> list[list[Branch[Constraints]]]:
        """Send each node's rows down its test.

        Gives: each test's owner, its branches' class counts.
        Learns: every owner, those counts.
        """
        row = catalogue.commutative.RAISED_COUNTS if raising else catalogue.commutative.NODE_COUNTS
        return [self._divide_node(row, node, split) for node, split in requests]

    def _divide_node(
        self, row: Disclosure, node: Constraints, split: Split
    ) -> list[Branch[Constraints]]:
        owner = _owner(split)
        question = Question(owner, node.kept)
        tables = []  # Only the test's owner gets one: the class counts of its branches.
        if owner == self._link.me:
            feature = self._own.schema.features[split.column]
            branch_of, width = split.branch_of_slot(feature.bins), split.branches(feature.bins)
            question = Question(owner, node.kept, branch_of[self._own.bins[split.column]], width)
            if node.searched:
                by_bin = node.tables[split.column]
                by_branch = np.zeros((width + 1, by_bin.shape[1]))
                np.add.at(by_branch, branch_of, by_bin)
                tables = [by_branch[:-1]]  # No row is ever divided under this protocol.
        if not node.searched:  # No search has counted these rows for this test.
            tables = self._passes.count([question])
        node.searched = False
        node.tables = {}

        own_counts = tables[0].astype(int).tolist() if tables else []
        counts = _counts_from(self._link, row, self._owners, owner, own_counts)
        spent = node.spent | {split.column} if split.cut is None else node.spent
        branches = []
        for branch, class_counts in enumerate(counts):
            kept = node.kept
            if question.values is not None:
                kept = kept & (question.values == branch)
            weighted = np.array(class_counts) * self._by_class
            branches.append(Branch(Constraints(kept, spent), weighted))
        return branches


def _counts_from(
    link: Link, row: Disclosure, owners: Sequence[str], party: str, counts: list[list[int]]
) -> list[list[int]]:
    """Gives: `party`, its counts. Learns: every owner, those."""
    if party != link.me:
        return link.learn(party, row, list[list[int]])
    link.tell(owners, row, counts)
    return counts


def _owner(split: Split) -> str:
    assert isinstance(split, OwnedSplit)
    return split.owner
