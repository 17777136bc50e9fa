"""The disclosure table: everything that leaves a party unmasked, and who may receive it.

A daemon checks each disclosure against this table before it sends it. The docs and the demo
print the same rows.
"""

from dataclasses import dataclass
from enum import StrEnum

from ppdt_core.options import Partition, Protocol


class Disclosure(StrEnum):
    JOB = "job"
    STATUS = "status"
    COLUMNS = "columns"
    TABLE_SIZE = "table-size"
    UNION_SIZES = "union-sizes"
    UNION_OVERLAPS = "union-overlaps"
    VALUES = "values"
    QUANTILES = "quantiles"
    WORK_SIZES = "work-sizes"
    WINNERS = "winners"
    NODE_COUNTS = "node-counts"
    SHAPE = "shape"
    ID_SETS = "id-sets"
    COMMON_IDS = "common-ids"
    CLASS_AGREEMENT = "class-agreement"
    COLUMN_SIZES = "column-sizes"
    ROUTING = "routing"
    OWN_NODES = "own-nodes"
    COLUMN_COUNTS = "column-counts"
    COMPARISONS = "comparisons"
    UNION_RESULT = "union-result"
    OVERLAP_RESULT = "overlap-result"
    RECORD_PATHS = "record-paths"
    PREDICTIONS = "predictions"
    EVALUATION = "evaluation"
    EXPORT = "export"


class Audience(StrEnum):
    MINER = "the miner"
    EVERYONE = "the miner and every party"
    DATA_PARTIES = "every party with a table"
    FIRST_PARTY = "the first party with a table"
    CLASS_HOLDERS = "every party with the class"
    HOLDERS = "the two holders"
    DEALER = "the dealer"


@dataclass(frozen=True)
class Entry:
    what: Disclosure
    audience: Audience
    meaning: str
    partition: Partition | None = None  # None: any
    protocol: Protocol | None = None
    on_request: bool = False  # not part of training


_HORIZONTAL, _VERTICAL = Partition.HORIZONTAL, Partition.VERTICAL

TABLE = (
    Entry(
        Disclosure.STATUS,
        Audience.EVERYONE,
        "whether a party has a table and the class, each step's time and progress, each party's "
        "total traffic to within 2%, and the kind of any failure, such as whose columns differ",
    ),
    Entry(
        Disclosure.JOB,
        Audience.EVERYONE,
        "the job and each party's role in it, to check that all agree",
    ),
    Entry(
        Disclosure.TABLE_SIZE,
        Audience.EVERYONE,
        "the pooled numbers of rows, columns, classes and bins, and which columns are numeric "
        "or binned, by position",
    ),
    Entry(
        Disclosure.SHAPE,
        Audience.MINER,
        "the tree's shape as grown and as pruned, and the party responsible for each node",
    ),
    Entry(
        Disclosure.COLUMNS,
        Audience.DATA_PARTIES,
        "each other's column names and types",
        _HORIZONTAL,
    ),
    Entry(
        Disclosure.UNION_SIZES,
        Audience.DATA_PARTIES,
        "for each column, the largest set of values and the longest value that any party has, "
        "rounded up to a power of two, and whether there are more values than the limit",
        _HORIZONTAL,
    ),
    Entry(
        Disclosure.UNION_OVERLAPS,
        Audience.FIRST_PARTY,
        "how many values each group of parties has in common, but not which",
    ),
    Entry(
        Disclosure.VALUES,
        Audience.DATA_PARTIES,
        "the pooled classes, categories and numeric values (real records' values), but not "
        "who has each, unless the topology declares them",
        _HORIZONTAL,
    ),
    Entry(
        Disclosure.QUANTILES,
        Audience.DATA_PARTIES,
        "for a column with more than max_bins values, only the value at each quantile",
        _HORIZONTAL,
    ),
    Entry(
        Disclosure.WINNERS,
        Audience.DATA_PARTIES,
        "each unpruned node's winning column, and the non-empty bins on either side of its cut",
        _HORIZONTAL,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.DATA_PARTIES,
        "each unpruned node's pooled class counts and share of its parent's weight; with "
        "subtree raising, the same for a node's rows sent down its largest branch",
        _HORIZONTAL,
    ),
    Entry(
        Disclosure.UNION_SIZES,
        Audience.DATA_PARTIES,
        "each party's number of items in a union and its longest, rounded up to a power of two",
        _VERTICAL,
    ),
    Entry(
        Disclosure.COLUMNS,
        Audience.DATA_PARTIES,
        "the pooled column names, but not who has each",
        _VERTICAL,
    ),
    Entry(
        Disclosure.ID_SETS,
        Audience.DATA_PARTIES,
        "whether the sets of IDs are the same and, if not, their sizes and overlaps, even if a "
        "party then refuses",
    ),
    Entry(
        Disclosure.COMMON_IDS,
        Audience.DATA_PARTIES,
        "the IDs that all parties have",
        _VERTICAL,
    ),
    Entry(
        Disclosure.CLASS_AGREEMENT,
        Audience.CLASS_HOLDERS,
        "whether their class columns agree, but not where they differ",
        _VERTICAL,
    ),
    Entry(
        Disclosure.COLUMN_SIZES,
        Audience.HOLDERS,
        "each party's columns by serial number, with their numbers of bins and whether they "
        "are numeric or binned",
        _VERTICAL,
        Protocol.SHARES,
    ),
    Entry(
        Disclosure.ROUTING,
        Audience.HOLDERS,
        "each shuffled, anonymous row's class and branches, and so each unpruned node's class "
        "counts; for a row with missing values, every leaf that it reaches; with subtree "
        "raising, its leaf in every branch that is tried",
        _VERTICAL,
        Protocol.SHARES,
    ),
    Entry(
        Disclosure.WINNERS,
        Audience.HOLDERS,
        "each unpruned node's winning party, column and cut, as serial numbers",
        _VERTICAL,
        Protocol.SHARES,
    ),
    Entry(
        Disclosure.OWN_NODES,
        Audience.DATA_PARTIES,
        "the pruned tree's shape and each node's party; for its own nodes, the test, the "
        "branches' weights and the non-empty bins on either side of the cut",
        _VERTICAL,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.CLASS_HOLDERS,
        "each final node's class counts",
        _VERTICAL,
        Protocol.SHARES,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.DATA_PARTIES,
        "each unpruned node's party and class counts; with subtree raising, the class counts "
        "of a node's rows sent down its largest branch",
        _VERTICAL,
        Protocol.COMMUTATIVE,
    ),
    Entry(
        Disclosure.COLUMN_SIZES,
        Audience.DATA_PARTIES,
        "how many columns each party still considers at each node, how many of all are averaged, "
        "and whether every column has very many categories",
        _VERTICAL,
        Protocol.COMMUTATIVE,
    ),
    Entry(
        Disclosure.COLUMN_COUNTS,
        Audience.DATA_PARTIES,
        "its own columns' counts by value and class at every node",
        _VERTICAL,
        Protocol.COMMUTATIVE,
    ),
    Entry(
        Disclosure.COMPARISONS,
        Audience.DATA_PARTIES,
        "at every node, whether each of its own columns reaches the average gain, and whether "
        "it beats each earlier party's standing score",
        _VERTICAL,
        Protocol.COMMUTATIVE,
    ),
    Entry(
        Disclosure.WORK_SIZES,
        Audience.DEALER,
        "the size of each computation: the table's dimensions, the numbers of nodes and "
        "branches in a level and, in vertical training, its rows to within a factor of two",
        protocol=Protocol.SHARES,
    ),
    Entry(
        Disclosure.UNION_RESULT,
        Audience.MINER,
        "with `union`, the pooled values of the column it names",
        on_request=True,
    ),
    Entry(
        Disclosure.UNION_RESULT,
        Audience.DATA_PARTIES,
        "with `union`, the same values as the miner",
        _VERTICAL,
        on_request=True,
    ),
    Entry(
        Disclosure.OVERLAP_RESULT,
        Audience.MINER,
        "with `overlap`, the number of IDs that all parties have",
        on_request=True,
    ),
    Entry(
        Disclosure.RECORD_PATHS,
        Audience.DATA_PARTIES,
        "with `predict` and `evaluate`, which of its own nodes each record reaches (for the "
        "class holder, the leaf); the root's owner, also which records another party lacks",
        _VERTICAL,
        on_request=True,
    ),
    Entry(
        Disclosure.PREDICTIONS,
        Audience.MINER,
        "with `predict`, each record's class probabilities, which parties have its ID, and how "
        "many records each party handled at each step; the parties see the IDs asked for",
        on_request=True,
    ),
    Entry(
        Disclosure.EVALUATION,
        Audience.MINER,
        "with `evaluate`, the classes and the pooled confusion matrix",
        on_request=True,
    ),
    Entry(
        Disclosure.EXPORT,
        Audience.MINER,
        "with `export`, the whole tree with its class counts",
        on_request=True,
    ),
)


def entries(partition: Partition, protocol: Protocol) -> list[Entry]:
    return [
        entry
        for entry in TABLE
        if entry.partition in (None, partition) and entry.protocol in (None, protocol)
    ]
