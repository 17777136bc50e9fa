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
    UNION_RESULT = "union-result"
    EXPORT = "export"


class Audience(StrEnum):
    MINER = "the miner"
    EVERYONE = "the miner and every party"
    DATA_PARTIES = "every party with a table"
    FIRST_PARTY = "the first party with a table"
    DEALER = "the dealer"


@dataclass(frozen=True)
class Entry:
    what: Disclosure
    audience: Audience
    meaning: str
    partition: Partition | None = None  # None: any
    protocol: Protocol | None = None
    on_request: bool = False  # not part of training


_HORIZONTAL = Partition.HORIZONTAL

TABLE = (
    Entry(
        Disclosure.STATUS,
        Audience.EVERYONE,
        "whether a party has a table, the time and traffic of each step, and the kind of any "
        "failure, such as which party's columns differ",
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
        "the tree's shape as grown and as pruned",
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
        Disclosure.WORK_SIZES,
        Audience.DEALER,
        "the size of each computation, such as the numbers of nodes and branches in a level",
        protocol=Protocol.SHARES,
    ),
    Entry(
        Disclosure.UNION_RESULT,
        Audience.MINER,
        "with `union`, the pooled values of the column it names",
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
