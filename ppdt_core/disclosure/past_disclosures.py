"""The rows that the catalogue no longer has. They explain the ledgers of earlier editions.

To retire a row, move it here unchanged, and add `until`: the last edition that had it. Any name
will do, since rows are found by their type and ordered by their numbers.
"""

import sys

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When, rows_in
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition

STATUS_1 = Disclosure(
    number=1,
    topic=Topic.STATUS,
    audience=Audience.EVERYONE,
    meaning=(
        "whether a party has a table and the class, each step's time and progress, each party's "
        "rounds and its traffic to within 2%, and the kind of any failure or refusal, such as "
        "whose columns differ"
    ),
    plain="the job's settings, roles, progress and any refusal",
    gravity=Gravity.TECHNICAL,
    when=When(*Purpose),
    until=1,
)

TREE_SHAPE_1 = Disclosure(
    number=2,
    topic=Topic.SHAPE,
    audience=Audience.MINER,
    meaning="the tree's shape as grown and as pruned, and the party responsible for each node",
    plain="the model's layout and who holds each part, which can hint at the columns used",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN),
    until=1,
)

NODE_COUNTS_1 = Disclosure(
    number=3,
    topic=Topic.NODE_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning="each unpruned node's pooled class counts and share of its parent's weight",
    plain="how many people in each group have each outcome, over all the tables together",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL),
    until=1,
)

CONFUSION_1 = Disclosure(
    number=4,
    topic=Topic.EVALUATION,
    audience=Audience.MINER,
    meaning="the classes and the pooled confusion matrix",
    plain="the possible outcomes, and how often each was predicted rightly or wrongly",
    gravity=Gravity.GROUPS,
    when=When(Purpose.EVALUATE),
    until=1,
)

ID_SETS_1 = Disclosure(
    number=5,
    topic=Topic.ID_SETS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "whether the sets of IDs are the same and, if not, their sizes and overlaps, even if a "
        "party then refuses"
    ),
    plain="how many people each table has and how many they share, even if the job is then refused",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, Purpose.EVALUATE, partition=Partition.VERTICAL),
    until=1,
)

OVERLAP_SIZES_1 = Disclosure(
    number=6,
    topic=Topic.ID_SETS,
    audience=Audience.DATA_PARTIES,
    meaning="the sizes and overlaps of the sets of IDs, even if a party then refuses",
    plain="how many people each table has and how many they share, even if the job is then refused",
    gravity=Gravity.GROUPS,
    when=When(Purpose.OVERLAP),
    until=1,
)

BOOSTED_CLASS_COUNTS_FOR_HOLDERS_2 = Disclosure(
    number=29,
    topic=Topic.NODE_COUNTS,
    audience=Audience.HOLDERS,
    meaning="the class counts of the common records",
    plain="how many of the shared people have each outcome",
    gravity=Gravity.GROUPS,
    when=When(
        Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True, only_if=Condition.HIDES_IDS
    ),
    since=2,
    until=2,
)

BOOSTED_CLASS_COUNTS_FOR_CLASS_PARTIES_2 = Disclosure(
    number=30,
    topic=Topic.NODE_COUNTS,
    audience=Audience.CLASS_PARTIES,
    meaning="the class counts of the common records",
    plain=BOOSTED_CLASS_COUNTS_FOR_HOLDERS_2.plain,
    gravity=Gravity.GROUPS,
    when=When(
        Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True, only_if=Condition.HIDES_IDS
    ),
    since=2,
    until=2,
)

BOOSTED_HORIZONTAL_WINNERS_2 = Disclosure(
    number=60,
    topic=Topic.WINNERS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "each node's test, and which side missing values take; a cut lies just above a bin that "
        "has a sampled row at that node"
    ),
    plain="every question in the model",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL, boosted=True),
    since=2,
    until=2,
)

BOOSTED_HORIZONTAL_NODE_COUNTS_2 = Disclosure(
    number=61,
    topic=Topic.NODE_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "the pooled class counts and, for each tree, each node's counts of the rows in that "
        "tree's sample, which are those that the earlier trees are likely to get wrong"
    ),
    plain="how many people have each outcome, overall and in each group of each tree's sample",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL, boosted=True),
    since=2,
    until=2,
)

BOOSTED_SAMPLE_SIZES_2 = Disclosure(
    number=62,
    topic=Topic.SAMPLES,
    audience=Audience.HOLDERS,
    meaning="the size of each tree's sample, but not its list of rows",
    plain=(
        "the outcomes and answers of a secret sample of people for each tree, in a shuffled list "
        "without identifiers; an unusual person may still be recognised"
    ),
    gravity=Gravity.RECORDS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=2,
    until=2,
)

BOOSTED_TRAFFIC_2 = Disclosure(
    number=63,
    topic=Topic.STATUS,
    audience=Audience.MINER,
    meaning="from the traffic, roughly how large the samples were, and so how rare a class is",
    plain="roughly how rare an outcome is",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=2,
    until=2,
    implied=True,  # It follows from the figures of general.STATUS.
)

BOOSTED_ROUTES_2 = Disclosure(
    number=64,
    topic=Topic.ROUTING,
    audience=Audience.HOLDERS,
    meaning=(
        "for each tree, under a shuffle of its own, whether each anonymous row of the sample has "
        "the tree's class, and its branches; so each node's counts and each leaf's score, but "
        "nothing of a row outside the sample"
    ),
    plain=BOOSTED_SAMPLE_SIZES_2.plain,
    gravity=Gravity.RECORDS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=2,
    until=2,
)

BOOSTED_OWN_NODES_2 = Disclosure(
    number=66,
    topic=Topic.OWN_NODES,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "each tree's shape, each node's party, and its own tests; a cut lies just above a bin "
        "that has a sampled row at that node, so a bin of one record shows that record was "
        "sampled, and to a holder most likely its class"
    ),
    plain=(
        "each tree's layout and its own questions. If one of those singles out a person, it knows "
        "that they were sampled and, if it does the computing, most likely their outcome"
    ),
    gravity=Gravity.PEOPLE,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=2,
    until=2,
)

BOOSTED_WORK_SIZES_2 = Disclosure(
    number=67,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning=(
        "the size of each computation: each column's number of bins, the number of nodes in each "
        "level and, in vertical training, each tree's shape, the size of its sample and, to "
        "within a factor of two, its groups of rows of one node and class"
    ),
    plain="the size of each calculation, which outlines the data and the model",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, boosted=True),
    since=2,
    until=2,
)

HIDDEN_SCORES_2 = Disclosure(
    number=33,
    topic=Topic.HELD_OUT,
    audience=Audience.HOLDERS,
    meaning=(
        "the model's tests as serial numbers and its baselines, as in training, and each "
        "anonymous held-out row's scores but not its class"
    ),
    plain=(
        "the scores of each person left out for testing, in shuffled lists, and how many have "
        "each outcome; an unusual person may still be recognised"
    ),
    gravity=Gravity.RECORDS,
    when=When(
        Purpose.EVALUATE, partition=Partition.VERTICAL, boosted=True, only_if=Condition.HIDES_IDS
    ),
    since=2,
    until=2,
)

FIGURES_BY_ROUND_2 = Disclosure(
    number=74,
    topic=Topic.FIGURES,
    audience=Audience.MINER,
    meaning="the accuracy, AUC and log loss after up to 30 of the rounds",
    plain="how good the predictions are, overall and for groups of ten or more with like scores",
    gravity=Gravity.GROUPS,
    when=When(Purpose.VALIDATE, boosted=True),
    since=2,
    until=2,
    implied=True,  # It is part of the sums of evaluation.FIGURES.
)

SCORE_COUNTS_BY_ROUND_2 = Disclosure(
    number=75,
    topic=Topic.SCORE_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "how many of the pooled held-out rows have each score after up to 30 of the rounds, in "
        "coarser steps"
    ),
    plain="how many of the people tested have each score, but not who they are",
    gravity=Gravity.RECORDS,
    when=When(Purpose.VALIDATE, partition=Partition.HORIZONTAL, boosted=True),
    since=2,
    until=2,
    implied=True,  # It is part of the sums of evaluation.SCORE_COUNTS.
)

FOLD_SCORES_2 = Disclosure(
    number=81,
    topic=Topic.HELD_OUT,
    audience=Audience.HOLDERS,
    meaning=(
        "each fold's class counts, and each anonymous held-out row's scores but not its class; "
        "after up to 30 of the rounds the same in steps of 1/16, each time under a fresh shuffle; "
        "a score of only a few trees gives the row's paths"
    ),
    plain=(
        "the scores of each person left out for testing, in shuffled lists, and how many have "
        "each outcome; an unusual person may still be recognised"
    ),
    gravity=Gravity.RECORDS,
    when=When(Purpose.VALIDATE, partition=Partition.VERTICAL, boosted=True),
    since=2,
    until=2,
)

FOLD_WORK_SIZES_2 = Disclosure(
    number=82,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning="the number of rows in each fold",
    plain="the size of each calculation, which outlines the data and the model",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.VALIDATE, partition=Partition.VERTICAL, boosted=True),
    since=2,
    until=2,
    implied=True,  # It follows from the requests of WORK_SIZES.
)

HIDDEN_FIGURES_2 = Disclosure(
    number=34,
    topic=Topic.FIGURES,
    audience=Audience.CLASS_PARTIES,
    meaning="(only the first of them) every figure of the evaluation",
    plain="how good the predictions are, overall and for groups of ten or more with like scores",
    gravity=Gravity.GROUPS,
    when=When(Purpose.EVALUATE, partition=Partition.VERTICAL, only_if=Condition.HIDES_IDS),
    since=2,
    until=2,
)

CONFUSION_2 = Disclosure(
    number=57,
    topic=Topic.EVALUATION,
    audience=Audience.MINER,
    meaning=(
        "the classes, the pooled confusion matrix, and whose held-out rows include some that were "
        "trained on"
    ),
    plain="the possible outcomes, and how often each was predicted rightly or wrongly",
    gravity=Gravity.GROUPS,
    when=When(Purpose.EVALUATE),
    since=2,
    until=2,
)

SCORE_COUNTS_2 = Disclosure(
    number=72,
    topic=Topic.SCORE_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "how many of the pooled held-out rows have each score, in fine steps, but not whose they "
        "are"
    ),
    plain="how many of the people tested have each score, but not who they are",
    gravity=Gravity.RECORDS,
    when=When(
        Purpose.EVALUATE,
        Purpose.VALIDATE,
        partition=Partition.HORIZONTAL,
        only_if=Condition.GIVES_SCORES,
    ),
    since=2,
    until=2,
)

FOLDS_CONFUSION_2 = Disclosure(
    number=73,
    topic=Topic.EVALUATION,
    audience=Audience.MINER,
    meaning="the classes, and the confusion matrix over all folds",
    plain="the possible outcomes, and how often each was predicted rightly or wrongly",
    gravity=Gravity.GROUPS,
    when=When(Purpose.VALIDATE),
    since=2,
    until=2,
)

FOLDS_FIGURES_2 = Disclosure(
    number=76,
    topic=Topic.FIGURES,
    audience=Audience.CLASS_PARTIES,
    meaning=(
        "the pooled class counts, accuracy, AUC and log loss over all folds; if the other "
        "horizontal parties have only a few dozen rows, their classes can be solved for"
    ),
    plain="how many people have each outcome, and how good the predictions are overall",
    gravity=Gravity.GROUPS,
    when=When(Purpose.VALIDATE),
    since=2,
    until=2,
)

SITE_FIGURES_2 = Disclosure(
    number=78,
    topic=Topic.SITE_FIGURES,
    audience=Audience.MINER,
    meaning="each site's own class counts, accuracy, AUC and log loss",
    plain=(
        "how many of each organisation's people have each outcome, and how well they are predicted"
    ),
    gravity=Gravity.GROUPS,
    when=When(Purpose.VALIDATE, partition=Partition.HORIZONTAL, only_if=Condition.BY_SITE),
    since=2,
    until=2,
)

PREDICTIONS_2 = Disclosure(
    number=56,
    topic=Topic.PREDICTIONS,
    audience=Audience.MINER,
    meaning=(
        "each record's class probabilities, which parties have its ID, and how many records each "
        "party handled at each step; the parties see the IDs asked for"
    ),
    plain=(
        "the prediction for each person it asks about, and which organisations know that person; "
        "they in turn see who was asked about"
    ),
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT),
    until=2,
)

PARTIAL_PREDICTIONS_2 = Disclosure(
    number=88,
    topic=Topic.PREDICTIONS,
    audience=Audience.MINER,
    meaning=(
        "the class probabilities of a record that only some parties have, from those parties' "
        "columns alone"
    ),
    plain="a prediction for a person whom only some organisations know, from their data alone",
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT, partition=Partition.VERTICAL, only_if=Condition.UNKNOWN_AS_MISSING),
    since=2,
    until=2,
)

SCORES_2 = Disclosure(
    number=69,
    topic=Topic.SCORES,
    audience=Audience.CLASS_PARTIES,
    meaning=(
        "(only the first of them) which records another party lacks, and each other record's "
        "scores but no path; one that knows the leaves' scores can work paths back from them"
    ),
    plain=(
        "each person's score, from which their answers may be worked out, and who is missing from "
        "another's table"
    ),
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT, partition=Partition.VERTICAL, boosted=True),
    or_when=When(
        Purpose.EVALUATE, partition=Partition.VERTICAL, boosted=True, only_if=Condition.OPENS_IDS
    ),
    since=2,
    until=2,
)

PARTIAL_SCORES_2 = Disclosure(
    number=90,
    topic=Topic.SCORES,
    audience=Audience.CLASS_PARTIES,
    meaning=(
        "(only the first of them) a record's scores, even if it or another party lacks that record"
    ),
    plain="the score even of a person whom it or another does not know",
    gravity=Gravity.PEOPLE,
    when=When(
        Purpose.PREDICT,
        partition=Partition.VERTICAL,
        boosted=True,
        only_if=Condition.UNKNOWN_AS_MISSING,
    ),
    since=2,
    until=2,
)

BOOSTED_EXPORT_2 = Disclosure(
    number=70,
    topic=Topic.EXPORT,
    audience=Audience.MINER,
    meaning="every tree, with its leaves' scores and its sample's counts",
    plain="the whole model: every question, and the outcomes counted in each group",
    gravity=Gravity.GROUPS,
    when=When(Purpose.EXPORT, boosted=True),
    since=2,
    until=2,
)

TESTED_COLUMNS_2 = Disclosure(
    number=85,
    topic=Topic.REASONS,
    audience=Audience.MINER,
    meaning="the names of each party's tested columns",
    plain="the names of the columns that the model uses",
    gravity=Gravity.TECHNICAL,
    when=When(
        Purpose.PREDICT, partition=Partition.VERTICAL, boosted=True, only_if=Condition.EXPLAIN
    ),
    since=2,
    implied=True,  # It is part of the reply of REASONS.
    until=2,
)

RECORD_PATHS_2 = Disclosure(
    number=55,
    topic=Topic.RECORD_PATHS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "which of its own nodes each record reaches (for the class holder, the leaf); the root's "
        "owner and the class holder, also which records another party lacks"
    ),
    plain=(
        "which of its questions each person reaches, and so some of their answers to the others' "
        "questions; it may also learn their final group, and who is missing from another's table"
    ),
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT, partition=Partition.VERTICAL, boosted=False),
    or_when=When(
        Purpose.EVALUATE, partition=Partition.VERTICAL, boosted=False, only_if=Condition.OPENS_IDS
    ),
    until=2,
)

HIDDEN_BRANCHES_2 = Disclosure(
    number=31,
    topic=Topic.HELD_OUT,
    audience=Audience.HOLDERS,
    meaning=(
        "the model's tests as serial numbers and its class counts, as in training, and each "
        "anonymous held-out row's branches"
    ),
    plain="the outcome and answers of each person left out for testing, in a shuffled list",
    gravity=Gravity.RECORDS,
    when=When(
        Purpose.EVALUATE, partition=Partition.VERTICAL, boosted=False, only_if=Condition.HIDES_IDS
    ),
    since=2,
    until=2,
)

HIDDEN_WORK_SIZES_2 = Disclosure(
    number=35,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning="the number of held-out records, and of each tested column's branches",
    plain="the size of each calculation, which outlines the data and the model",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.EVALUATE, partition=Partition.VERTICAL, only_if=Condition.HIDES_IDS),
    since=2,
    until=2,
)

HIDDEN_CLASSES_2 = Disclosure(
    number=32,
    topic=Topic.ROUTING,
    audience=Audience.HOLDERS,
    meaning="each anonymous held-out row's class",
    plain="the outcome and answers of each person left out for testing, in a shuffled list",
    gravity=Gravity.RECORDS,
    when=When(
        Purpose.EVALUATE, partition=Partition.VERTICAL, boosted=False, only_if=Condition.HIDES_IDS
    ),
    since=2,
    until=2,
)

FOLD_ROWS_2 = Disclosure(
    number=80,
    topic=Topic.HELD_OUT,
    audience=Audience.HOLDERS,
    meaning=(
        "for each fold, under a shuffle of its own, which anonymous rows are held out, and their "
        "classes and branches in the pruned tree"
    ),
    plain="the outcome and answers of each person left out for testing, in a shuffled list",
    gravity=Gravity.RECORDS,
    when=When(Purpose.VALIDATE, partition=Partition.VERTICAL, boosted=False),
    since=2,
    until=2,
)

VALUES_2 = Disclosure(
    number=16,
    topic=Topic.VALUES,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "the pooled classes, categories and numeric values (real records' values), but not who "
        "has each, unless the topology declares them"
    ),
    plain=(
        "the values that occur in each column, even one person's rare diagnosis or exact income, "
        "but not whose they are (for a column of many numbers, evenly spread ones; for a column "
        "whose values the analyst lists beforehand, none)"
    ),
    gravity=Gravity.RECORDS,
    when=When(Purpose.TRAIN, Purpose.UNION, partition=Partition.HORIZONTAL),
    until=2,
)

QUANTILES_2 = Disclosure(
    number=17,
    topic=Topic.QUANTILES,
    audience=Audience.DATA_PARTIES,
    meaning="for a column with more than max_bins values, only the value at each quantile",
    plain=VALUES_2.plain,
    gravity=Gravity.RECORDS,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL),
    until=2,
)

RETIRED = tuple(rows_in(sys.modules[__name__]).values())


def rows_as_of(edition: int, job: Job) -> list[Disclosure]:
    """The rows that applied to a job in that edition, in the order in which it printed them."""
    every_row = sorted([*RETIRED, *catalogue.ROWS], key=lambda row: row.number)
    return [row for row in every_row if row.is_in(edition) and row.applies_to(job)]
