"""The rows that apply only to boosted trees, from training to export."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.job import Purpose
from ppdt_core.learning.options import Partition

CLASS_COUNTS_FOR_HOLDERS = Disclosure(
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
)

CLASS_COUNTS_FOR_CLASS_PARTIES = Disclosure(
    number=30,
    topic=Topic.NODE_COUNTS,
    audience=Audience.CLASS_PARTIES,
    meaning="the class counts of the common records",
    plain=CLASS_COUNTS_FOR_HOLDERS.plain,
    gravity=Gravity.GROUPS,
    when=When(
        Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True, only_if=Condition.HIDES_IDS
    ),
    since=2,
)

HIDDEN_SCORES = Disclosure(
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
)

TREE_SHAPES = Disclosure(
    number=59,
    topic=Topic.SHAPE,
    audience=Audience.MINER,
    meaning="each tree's shape, and the party responsible for each node",
    plain="the model's layout and who holds each part, which can hint at the columns used",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, boosted=True),
    since=2,
)

HORIZONTAL_WINNERS = Disclosure(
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
)

HORIZONTAL_NODE_COUNTS = Disclosure(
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
)

SAMPLE_SIZES = Disclosure(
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
)

TRAFFIC = Disclosure(
    number=63,
    topic=Topic.STATUS,
    audience=Audience.MINER,
    meaning="from the traffic, roughly how large the samples were, and so how rare a class is",
    plain="roughly how rare an outcome is",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=2,
    implied=True,  # It follows from the figures of general.STATUS.
)

ROUTES = Disclosure(
    number=64,
    topic=Topic.ROUTING,
    audience=Audience.HOLDERS,
    meaning=(
        "for each tree, under a shuffle of its own, whether each anonymous row of the sample has "
        "the tree's class, and its branches; so each node's counts and each leaf's score, but "
        "nothing of a row outside the sample"
    ),
    plain=SAMPLE_SIZES.plain,
    gravity=Gravity.RECORDS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=2,
)

VERTICAL_WINNERS = Disclosure(
    number=65,
    topic=Topic.WINNERS,
    audience=Audience.HOLDERS,
    meaning=(
        "each node's winning party, column and cut or category, as serial numbers, and which side "
        "missing values take"
    ),
    plain="whose column each question uses, by number and not by name",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=2,
)

OWN_NODES = Disclosure(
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
)

WORK_SIZES = Disclosure(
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
)

SCORING_WORK_SIZES = Disclosure(
    number=68,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning="the number of records, and each tree's shape",
    plain=WORK_SIZES.plain,
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.PREDICT, Purpose.EVALUATE, partition=Partition.VERTICAL, boosted=True),
    since=2,
)

SCORES = Disclosure(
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
)

EXPORT = Disclosure(
    number=70,
    topic=Topic.EXPORT,
    audience=Audience.MINER,
    meaning="every tree, with its leaves' scores and its sample's counts",
    plain="the whole model: every question, and the outcomes counted in each group",
    gravity=Gravity.GROUPS,
    when=When(Purpose.EXPORT, boosted=True),
    since=2,
)

FIGURES_BY_ROUND = Disclosure(
    number=74,
    topic=Topic.FIGURES,
    audience=Audience.MINER,
    meaning="the accuracy, AUC and log loss after up to 30 of the rounds",
    plain="how good the predictions are, overall and for groups of ten or more with like scores",
    gravity=Gravity.GROUPS,
    when=When(Purpose.VALIDATE, boosted=True),
    since=2,
    implied=True,  # It is part of the sums of evaluation.FIGURES.
)

SCORE_COUNTS_BY_ROUND = Disclosure(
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
    implied=True,  # It is part of the sums of evaluation.SCORE_COUNTS.
)

FOLD_SCORES = Disclosure(
    number=81,
    topic=Topic.HELD_OUT,
    audience=Audience.HOLDERS,
    meaning=(
        "each fold's class counts, and each anonymous held-out row's scores but not its class; "
        "after up to 30 of the rounds the same in steps of 1/16, each time under a fresh shuffle; "
        "a score of only a few trees gives the row's paths"
    ),
    plain=HIDDEN_SCORES.plain,
    gravity=Gravity.RECORDS,
    when=When(Purpose.VALIDATE, partition=Partition.VERTICAL, boosted=True),
    since=2,
)

FOLD_WORK_SIZES = Disclosure(
    number=82,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning="the number of rows in each fold",
    plain=WORK_SIZES.plain,
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.VALIDATE, partition=Partition.VERTICAL, boosted=True),
    since=2,
    implied=True,  # It follows from the requests of WORK_SIZES.
)

REASONS = Disclosure(
    number=84,
    topic=Topic.REASONS,
    audience=Audience.MINER,
    meaning="for each record, the four columns that moved its score most, and by how much",
    plain="the four columns that counted most for each person",
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT, boosted=True, only_if=Condition.EXPLAIN),
    since=2,
)

TESTED_COLUMNS = Disclosure(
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
)

TESTS_OF_ONE_COLUMN = Disclosure(
    number=86,
    topic=Topic.REASONS,
    audience=Audience.HOLDERS,
    meaning="which tests are of one column, as they did in training",
    plain=VERTICAL_WINNERS.plain,
    gravity=Gravity.TECHNICAL,
    when=When(
        Purpose.PREDICT, partition=Partition.VERTICAL, boosted=True, only_if=Condition.EXPLAIN
    ),
    since=2,
)

REASONS_WORK_SIZES = Disclosure(
    number=87,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning="the number of tested columns",
    plain=WORK_SIZES.plain,
    gravity=Gravity.TECHNICAL,
    when=When(
        Purpose.PREDICT, partition=Partition.VERTICAL, boosted=True, only_if=Condition.EXPLAIN
    ),
    since=2,
    implied=True,  # It follows from the requests of SCORING_WORK_SIZES.
)

PARTIAL_SCORES = Disclosure(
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
)
