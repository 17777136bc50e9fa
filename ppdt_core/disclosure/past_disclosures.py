"""The rows that the catalogue no longer has. They explain the ledgers of earlier editions.

To retire a row, move it here unchanged, and add `until`: the last edition that had it. Any name
will do, since rows are found by their type and ordered by their numbers.
"""

import sys

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Audience, Disclosure, Gravity, Topic, When, rows_in
from ppdt_core.jobs.job import Job, Purpose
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

RETIRED = tuple(rows_in(sys.modules[__name__]).values())


def rows_as_of(edition: int, job: Job) -> list[Disclosure]:
    """The rows that applied to a job in that edition, in the order in which it printed them."""
    every_row = sorted([*RETIRED, *catalogue.ROWS], key=lambda row: row.number)
    return [row for row in every_row if row.is_in(edition) and row.applies_to(job)]
