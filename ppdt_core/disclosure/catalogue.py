"""The disclosure table: everything that leaves a party unmasked, and who may receive it.

A daemon checks each disclosure against this table before it sends it. Plans, the ledger and
docs/security.md print the same rows. A validation discloses what a training does, for each fold.

A ledger is explained by the edition of the table that it was written under. So a released row is
never changed: it moves to `past_disclosures`, and its successor gets the next edition as `since`.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from ppdt_core.jobs.job import Job, Purpose
from ppdt_core.learning.options import Partition, Protocol, under_floor

EDITION = 2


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
    SAMPLES = "samples"
    OWN_NODES = "own-nodes"
    COLUMN_COUNTS = "column-counts"
    COMPARISONS = "comparisons"
    UNION_RESULT = "union-result"
    OVERLAP_RESULT = "overlap-result"
    RECORD_PATHS = "record-paths"
    SCORES = "scores"
    PREDICTIONS = "predictions"
    EVALUATION = "evaluation"
    EXPORT = "export"
    FIGURES = "figures"
    SCORE_COUNTS = "score-counts"
    SITE_FIGURES = "site-figures"
    HELD_OUT = "held-out"
    REASONS = "reasons"


class Audience(StrEnum):
    MINER = "the miner"
    EVERYONE = "the miner and every party"
    DATA_PARTIES = "every party with a table"
    FIRST_PARTY = "the first party with a table"  # by name: the job's order is the miner's choice
    CLASS_HOLDERS = "every party with the class"
    HOLDERS = "the two holders"
    DEALER = "the dealer"


# Properties of a job.
Condition = Literal[
    "gives_scores", "by_site", "explain", "unknown_as_missing", "opens_ids", "hides_ids"
]


@dataclass(frozen=True)
class Entry:
    what: Disclosure
    audience: Audience
    meaning: str
    partition: Partition | None = None  # None: any
    protocol: Protocol | None = None
    purposes: tuple[Purpose, ...] = (Purpose.TRAIN,)
    raising: bool = False  # only with subtree raising
    boosted: bool | None = None  # None: for one tree and for boosted ones
    asked: Condition | None = None
    since: int = 1  # the first edition that had it

    def applies_to(self, job: Job) -> bool:
        options = under_floor(job.training)
        trains = job.grows_trees and Purpose.TRAIN in self.purposes
        return (
            (trains or job.purpose in self.purposes)
            and (self.asked is None or getattr(job, self.asked))
            and self.partition in (None, job.partition)
            and self.protocol in (None, options.protocol)
            and (options.raises_subtrees or not self.raising)
            and self.boosted in (None, bool(options.boost))
        )


_HORIZONTAL, _VERTICAL = Partition.HORIZONTAL, Partition.VERTICAL
_SHARES, _COMMUTATIVE = Protocol.SHARES, Protocol.COMMUTATIVE
_UNIONS = (Purpose.TRAIN, Purpose.UNION)
_SCHEMAS = (*_UNIONS, Purpose.CHECK)
_VALIDATE, _PREDICT = (Purpose.VALIDATE,), (Purpose.PREDICT,)
_MATCHED = (Purpose.TRAIN, Purpose.EVALUATE)
_SCORED = (Purpose.EVALUATE, Purpose.VALIDATE)

TABLE = (
    Entry(
        Disclosure.STATUS,
        Audience.EVERYONE,
        "whether a party has a table and the class, each step's time and progress, each party's "
        "rounds and its traffic to within 2%, and the kind of any failure or refusal, such as "
        "whose columns differ or which rule a job breaks; the number of warnings about each table",
        purposes=tuple(Purpose),
        since=2,
    ),
    Entry(
        Disclosure.JOB,
        Audience.EVERYONE,
        "the job, each party's role in it, and each policy's least branch, overlap and bin",
        purposes=tuple(Purpose),
    ),
    Entry(
        Disclosure.JOB,
        Audience.EVERYONE,
        "each party's id_format, if IDs are matched",
        purposes=(Purpose.TRAIN, Purpose.CHECK, Purpose.OVERLAP, Purpose.EVALUATE),
        since=2,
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
        "the tree's shape as grown and as pruned, and the party responsible for each node; a "
        "node has a branch for each category, which names its column to a miner that knows or "
        "declares how many each has",
        since=2,
        boosted=False,
    ),
    Entry(
        Disclosure.COLUMNS,
        Audience.DATA_PARTIES,
        "each other's column names and types",
        _HORIZONTAL,
        purposes=_SCHEMAS,
    ),
    Entry(
        Disclosure.UNION_SIZES,
        Audience.DATA_PARTIES,
        "for each column, the largest set of values and the longest value that any party has, "
        "rounded up to a power of two, and whether there are more values than the limit",
        _HORIZONTAL,
        purposes=_UNIONS,
    ),
    Entry(
        Disclosure.UNION_SIZES,
        Audience.DATA_PARTIES,
        "if their column names differ, each party's number of columns and its longest name, "
        "rounded up to a power of two",
        _HORIZONTAL,
        purposes=_SCHEMAS,
        since=2,
    ),
    Entry(
        Disclosure.UNION_OVERLAPS,
        Audience.FIRST_PARTY,
        "how many of a union's items each group of parties has in common, but not which",
        purposes=_SCHEMAS,
    ),
    Entry(
        Disclosure.VALUES,
        Audience.DATA_PARTIES,
        "the pooled classes, categories and numeric values (real records' values), but not "
        "who has each, unless the topology declares them",
        _HORIZONTAL,
        purposes=_UNIONS,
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
        boosted=False,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.DATA_PARTIES,
        "each unpruned node's pooled class counts and share of its parent's weight, from which "
        "the weight of the rows that lack the tested value can follow, and whether there are any",
        _HORIZONTAL,
        since=2,
        boosted=False,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.DATA_PARTIES,
        "the class counts of a node's rows sent down its largest branch",
        _HORIZONTAL,
        raising=True,
    ),
    Entry(
        Disclosure.UNION_SIZES,
        Audience.DATA_PARTIES,
        "each party's number of items in a union and its longest, rounded up to a power of two",
        _VERTICAL,
        purposes=_SCHEMAS,
    ),
    Entry(
        Disclosure.COLUMNS,
        Audience.DATA_PARTIES,
        "the pooled column names, but not who has each",
        _VERTICAL,
        purposes=(Purpose.TRAIN, Purpose.CHECK),
    ),
    Entry(
        Disclosure.ID_SETS,
        Audience.DATA_PARTIES,
        "whether the sets of IDs are the same and, if not, their sizes and overlaps, even if a "
        "party then refuses",
        _VERTICAL,
        protocol=_COMMUTATIVE,
        purposes=_MATCHED,
        since=2,
    ),
    Entry(
        Disclosure.ID_SETS,
        Audience.DATA_PARTIES,
        "each party's number of IDs and how many all have in common, even if a party then refuses",
        _VERTICAL,
        protocol=_SHARES,
        purposes=_MATCHED,
        since=2,
    ),
    Entry(
        Disclosure.ID_SETS,
        Audience.DATA_PARTIES,
        "the sizes of the sets of IDs and how many all have in common, even if a party then "
        "refuses; if they name no holders, also the overlaps of some of the sets",
        purposes=(Purpose.OVERLAP,),
        since=2,
    ),
    Entry(
        Disclosure.COMMON_IDS,
        Audience.DATA_PARTIES,
        "the IDs that all parties have",
        _VERTICAL,
        purposes=_MATCHED,
        asked="opens_ids",
    ),
    Entry(
        Disclosure.ID_SETS,
        Audience.DATA_PARTIES,
        "each party's number of columns that the job uses",
        _VERTICAL,
        purposes=_MATCHED,
        asked="hides_ids",
        since=2,
    ),
    Entry(
        Disclosure.WORK_SIZES,
        Audience.DEALER,
        "the smallest number of IDs that a party has",
        _VERTICAL,
        protocol=_SHARES,
        purposes=(*_MATCHED, Purpose.OVERLAP),
        since=2,
    ),
    Entry(
        Disclosure.WORK_SIZES,
        Audience.DEALER,
        "the smallest number of IDs that a party has",
        _HORIZONTAL,
        purposes=(Purpose.OVERLAP,),
        since=2,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.HOLDERS,
        "the class counts of the common records",
        _VERTICAL,
        boosted=True,
        asked="hides_ids",
        since=2,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.CLASS_HOLDERS,
        "the class counts of the common records",
        _VERTICAL,
        boosted=True,
        asked="hides_ids",
        since=2,
    ),
    Entry(
        Disclosure.HELD_OUT,
        Audience.HOLDERS,
        "the model's tests as serial numbers and its class counts, as in training, and each "
        "anonymous held-out row's branches",
        _VERTICAL,
        purposes=(Purpose.EVALUATE,),
        boosted=False,
        asked="hides_ids",
        since=2,
    ),
    Entry(
        Disclosure.ROUTING,
        Audience.HOLDERS,
        "each anonymous held-out row's class",
        _VERTICAL,
        purposes=(Purpose.EVALUATE,),
        boosted=False,
        asked="hides_ids",
        since=2,
    ),
    Entry(
        Disclosure.HELD_OUT,
        Audience.HOLDERS,
        "the model's tests as serial numbers and its baselines, as in training, and each "
        "anonymous held-out row's scores but not its class",
        _VERTICAL,
        purposes=(Purpose.EVALUATE,),
        boosted=True,
        asked="hides_ids",
        since=2,
    ),
    Entry(
        Disclosure.FIGURES,
        Audience.CLASS_HOLDERS,
        "(only the first of them) every figure of the evaluation",
        _VERTICAL,
        purposes=(Purpose.EVALUATE,),
        asked="hides_ids",
        since=2,
    ),
    Entry(
        Disclosure.WORK_SIZES,
        Audience.DEALER,
        "the number of held-out records, and of each tested column's branches",
        _VERTICAL,
        purposes=(Purpose.EVALUATE,),
        asked="hides_ids",
        since=2,
    ),
    Entry(
        Disclosure.CLASS_AGREEMENT,
        Audience.CLASS_HOLDERS,
        "whether their class columns agree, but not where they differ; the first of them also "
        "learns whose agree",
        _VERTICAL,
    ),
    Entry(
        Disclosure.CLASS_AGREEMENT,
        Audience.HOLDERS,
        "whether the class columns of several parties agree, but not where they differ",
        _VERTICAL,
        asked="hides_ids",
        since=2,
    ),
    Entry(
        Disclosure.COLUMN_SIZES,
        Audience.HOLDERS,
        "each party's columns by serial number, with their numbers of bins and whether they "
        "are numeric or binned",
        _VERTICAL,
        _SHARES,
    ),
    Entry(
        Disclosure.ROUTING,
        Audience.HOLDERS,
        "each shuffled, anonymous row's class and branches, and so each unpruned node's class "
        "counts; for a row with missing values, every leaf that it reaches",
        _VERTICAL,
        _SHARES,
        boosted=False,
    ),
    Entry(
        Disclosure.ROUTING,
        Audience.HOLDERS,
        "each anonymous row's leaf in every branch that subtree raising tries",
        _VERTICAL,
        _SHARES,
        raising=True,
    ),
    Entry(
        Disclosure.WINNERS,
        Audience.HOLDERS,
        "each unpruned node's winning party, column and cut, as serial numbers",
        _VERTICAL,
        _SHARES,
        boosted=False,
    ),
    Entry(
        Disclosure.OWN_NODES,
        Audience.DATA_PARTIES,
        "the pruned tree's shape and each node's party; for its own nodes, the test and the "
        "branches' weights; for its own cuts, pruned or not, the depth and the non-empty bins "
        "on either side",
        _VERTICAL,
        boosted=False,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.CLASS_HOLDERS,
        "each final node's class counts",
        _VERTICAL,
        _SHARES,
        boosted=False,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.DATA_PARTIES,
        "each unpruned node's party and class counts",
        _VERTICAL,
        _COMMUTATIVE,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.DATA_PARTIES,
        "the class counts of a node's rows sent down its largest branch",
        _VERTICAL,
        _COMMUTATIVE,
        raising=True,
    ),
    Entry(
        Disclosure.COLUMN_SIZES,
        Audience.DATA_PARTIES,
        "how many columns each party still considers at each node, how many of all are averaged, "
        "and whether every column has very many categories (the first party, at which parties)",
        _VERTICAL,
        _COMMUTATIVE,
    ),
    Entry(
        Disclosure.COLUMN_COUNTS,
        Audience.DATA_PARTIES,
        "its own columns' counts by value and class at every node, which can be solved for "
        "single records' classes and branches",
        _VERTICAL,
        _COMMUTATIVE,
    ),
    Entry(
        Disclosure.COMPARISONS,
        Audience.DATA_PARTIES,
        "at every node, whether each of its own columns reaches the average gain, and whether "
        "it beats each earlier party's standing score",
        _VERTICAL,
        _COMMUTATIVE,
    ),
    Entry(
        Disclosure.WORK_SIZES,
        Audience.DEALER,
        "the size of each computation: each column's number of bins, the numbers of nodes and "
        "branches in a level and, in vertical training, to within a factor of two, its groups "
        "of rows of one node, class and weight (which shows if tested values are missing)",
        protocol=_SHARES,
        purposes=_UNIONS,
        boosted=False,
    ),
    Entry(
        Disclosure.WORK_SIZES,
        Audience.DEALER,
        "how many values the counts of each node can take, as a power of two from 64 to 1,024; in "
        "horizontal training, the numbers of branches at the nodes where tested values are missing",
        protocol=_SHARES,
        boosted=False,
        since=2,
    ),
    Entry(
        Disclosure.STATUS,
        Audience.MINER,
        "from the traffic and rounds, roughly how many nodes have few rows or are searched below "
        "a test of 100 or more branches, whether that test has the most of any column, and whether "
        "tested values are missing",
        protocol=_SHARES,
        boosted=False,
        since=2,
    ),
    Entry(
        Disclosure.UNION_RESULT,
        Audience.MINER,
        "the pooled values of the column it names",
        purposes=(Purpose.UNION,),
    ),
    Entry(
        Disclosure.UNION_RESULT,
        Audience.DATA_PARTIES,
        "the pooled values of the column that the miner names",
        _VERTICAL,
        purposes=(Purpose.UNION,),
    ),
    Entry(
        Disclosure.OVERLAP_RESULT,
        Audience.MINER,
        "the number of IDs that all parties have",
        purposes=(Purpose.OVERLAP,),
    ),
    Entry(
        Disclosure.RECORD_PATHS,
        Audience.DATA_PARTIES,
        "which of its own nodes each record reaches (for the class holder, the leaf); the "
        "root's owner and the class holder, also which records another party lacks",
        _VERTICAL,
        purposes=_PREDICT,
        boosted=False,
    ),
    Entry(
        Disclosure.RECORD_PATHS,
        Audience.DATA_PARTIES,
        "which of its own nodes each record reaches (for the class holder, the leaf); the "
        "root's owner and the class holder, also which records another party lacks",
        _VERTICAL,
        purposes=(Purpose.EVALUATE,),
        asked="opens_ids",
        boosted=False,
    ),
    Entry(
        Disclosure.PREDICTIONS,
        Audience.MINER,
        "each record's class probabilities, which parties have its ID, and how many records "
        "each party handled at each step; the parties see the IDs asked for",
        purposes=(Purpose.PREDICT,),
    ),
    Entry(
        Disclosure.EVALUATION,
        Audience.MINER,
        "the classes, the pooled confusion matrix, and whose held-out rows include some that were "
        "trained on",
        purposes=(Purpose.EVALUATE,),
        since=2,
    ),
    Entry(
        Disclosure.EXPORT,
        Audience.MINER,
        "the whole tree with its class counts",
        purposes=(Purpose.EXPORT,),
        boosted=False,
    ),
    Entry(
        Disclosure.SHAPE,
        Audience.MINER,
        "each tree's shape, and the party responsible for each node",
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.WINNERS,
        Audience.DATA_PARTIES,
        "each node's test, and which side missing values take; a cut lies just above a bin that "
        "has a sampled row at that node",
        _HORIZONTAL,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.DATA_PARTIES,
        "the pooled class counts and, for each tree, each node's counts of the rows in that "
        "tree's sample, which are those that the earlier trees are likely to get wrong",
        _HORIZONTAL,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.SAMPLES,
        Audience.HOLDERS,
        "the size of each tree's sample, but not its list of rows",
        _VERTICAL,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.STATUS,
        Audience.MINER,
        "from the traffic, roughly how large the samples were, and so how rare a class is",
        _VERTICAL,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.ROUTING,
        Audience.HOLDERS,
        "for each tree, under a shuffle of its own, whether each anonymous row of the sample "
        "has the tree's class, and its branches; so each node's counts and each leaf's score, "
        "but nothing of a row outside the sample",
        _VERTICAL,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.WINNERS,
        Audience.HOLDERS,
        "each node's winning party, column and cut or category, as serial numbers, and which "
        "side missing values take",
        _VERTICAL,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.OWN_NODES,
        Audience.DATA_PARTIES,
        "each tree's shape, each node's party, and its own tests; a cut lies just above a bin "
        "that has a sampled row at that node, so a bin of one record shows that record was "
        "sampled, and to a holder most likely its class",
        _VERTICAL,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.WORK_SIZES,
        Audience.DEALER,
        "the size of each computation: each column's number of bins, the number of nodes in "
        "each level and, in vertical training, each tree's shape, the size of its sample and, "
        "to within a factor of two, its groups of rows of one node and class",
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.WORK_SIZES,
        Audience.DEALER,
        "the number of records, and each tree's shape",
        _VERTICAL,
        purposes=(Purpose.PREDICT, Purpose.EVALUATE),
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.SCORES,
        Audience.CLASS_HOLDERS,
        "(only the first of them) which records another party lacks, and each other record's "
        "scores but no path; one that knows the leaves' scores can work paths back from them",
        _VERTICAL,
        purposes=_PREDICT,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.SCORES,
        Audience.CLASS_HOLDERS,
        "(only the first of them) which records another party lacks, and each other record's "
        "scores but no path; one that knows the leaves' scores can work paths back from them",
        _VERTICAL,
        purposes=(Purpose.EVALUATE,),
        asked="opens_ids",
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.EXPORT,
        Audience.MINER,
        "every tree, with its leaves' scores and its sample's counts",
        purposes=(Purpose.EXPORT,),
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.FIGURES,
        Audience.MINER,
        "the pooled AUC and log loss and, for up to 16 bands of scores with at least 10 held-out "
        "rows each (or one band of all), their number, mean score and classes",
        purposes=_SCORED,
        asked="gives_scores",
        since=2,
    ),
    Entry(
        Disclosure.SCORE_COUNTS,
        Audience.DATA_PARTIES,
        "how many of the pooled held-out rows have each score, in fine steps, but not whose they "
        "are",
        _HORIZONTAL,
        purposes=_SCORED,
        asked="gives_scores",
        since=2,
    ),
    Entry(
        Disclosure.EVALUATION,
        Audience.MINER,
        "the classes, and the confusion matrix over all folds",
        purposes=_VALIDATE,
        since=2,
    ),
    Entry(
        Disclosure.FIGURES,
        Audience.MINER,
        "the accuracy, AUC and log loss after up to 30 of the rounds",
        purposes=_VALIDATE,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.SCORE_COUNTS,
        Audience.DATA_PARTIES,
        "how many of the pooled held-out rows have each score after up to 30 of the rounds, in "
        "coarser steps",
        _HORIZONTAL,
        purposes=_VALIDATE,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.FIGURES,
        Audience.CLASS_HOLDERS,
        "the pooled class counts, accuracy, AUC and log loss over all folds; if the other "
        "horizontal parties have only a few dozen rows, their classes can be solved for",
        purposes=_VALIDATE,
        since=2,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.DATA_PARTIES,
        "the differences between the folds' counts, which can be of groups below the floor",
        _HORIZONTAL,
        purposes=_VALIDATE,
        since=2,
    ),
    Entry(
        Disclosure.SITE_FIGURES,
        Audience.MINER,
        "each site's own class counts, accuracy, AUC and log loss",
        _HORIZONTAL,
        purposes=_VALIDATE,
        asked="by_site",
        since=2,
    ),
    Entry(
        Disclosure.NODE_COUNTS,
        Audience.DATA_PARTIES,
        "the counts of a model trained without each site, from which that site's own counts "
        "follow wherever two models have the same tests",
        _HORIZONTAL,
        purposes=_VALIDATE,
        asked="by_site",
        since=2,
    ),
    Entry(
        Disclosure.HELD_OUT,
        Audience.HOLDERS,
        "for each fold, under a shuffle of its own, which anonymous rows are held out, and their "
        "classes and branches in the pruned tree",
        _VERTICAL,
        purposes=_VALIDATE,
        boosted=False,
        since=2,
    ),
    Entry(
        Disclosure.HELD_OUT,
        Audience.HOLDERS,
        "each fold's class counts, and each anonymous held-out row's scores but not its class; "
        "after up to 30 of the rounds the same in steps of 1/16, each time under a fresh "
        "shuffle; a score of only a few trees gives the row's paths",
        _VERTICAL,
        purposes=_VALIDATE,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.WORK_SIZES,
        Audience.DEALER,
        "the number of rows in each fold",
        _VERTICAL,
        purposes=_VALIDATE,
        boosted=True,
        since=2,
    ),
    Entry(
        Disclosure.REASONS,
        Audience.MINER,
        "each record's outcome at every test that it reaches, with the column, the threshold or "
        "category and the party, or that the value is missing",
        purposes=_PREDICT,
        boosted=False,
        asked="explain",
        since=2,
    ),
    Entry(
        Disclosure.REASONS,
        Audience.MINER,
        "for each record, the four columns that moved its score most, and by how much",
        purposes=_PREDICT,
        boosted=True,
        asked="explain",
        since=2,
    ),
    Entry(
        Disclosure.REASONS,
        Audience.MINER,
        "the names of each party's tested columns",
        _VERTICAL,
        purposes=_PREDICT,
        boosted=True,
        asked="explain",
        since=2,
    ),
    Entry(
        Disclosure.REASONS,
        Audience.HOLDERS,
        "which tests are of one column, as they did in training",
        _VERTICAL,
        purposes=_PREDICT,
        boosted=True,
        asked="explain",
        since=2,
    ),
    Entry(
        Disclosure.WORK_SIZES,
        Audience.DEALER,
        "the number of tested columns",
        _VERTICAL,
        purposes=_PREDICT,
        boosted=True,
        asked="explain",
        since=2,
    ),
    Entry(
        Disclosure.PREDICTIONS,
        Audience.MINER,
        "the class probabilities of a record that only some parties have, from those parties' "
        "columns alone",
        _VERTICAL,
        purposes=_PREDICT,
        asked="unknown_as_missing",
        since=2,
    ),
    Entry(
        Disclosure.RECORD_PATHS,
        Audience.DATA_PARTIES,
        "which of its own nodes a record reaches, even if it or another party lacks that record",
        _VERTICAL,
        purposes=_PREDICT,
        boosted=False,
        asked="unknown_as_missing",
        since=2,
    ),
    Entry(
        Disclosure.SCORES,
        Audience.CLASS_HOLDERS,
        "(only the first of them) a record's scores, even if it or another party lacks that record",
        _VERTICAL,
        purposes=_PREDICT,
        boosted=True,
        asked="unknown_as_missing",
        since=2,
    ),
)


def entries(job: Job) -> list[Entry]:
    return [entry for entry in TABLE if entry.applies_to(job)]
