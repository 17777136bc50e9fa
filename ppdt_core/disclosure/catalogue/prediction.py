"""The rows of predicting records."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

RECORD_PATHS = Disclosure(
    number=114,
    topic=Topic.RECORD_PATHS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "which of its own nodes each record reaches (for the party that has the leaves' classes, "
        "the leaf); that party and the root's owner, also which records another party lacks"
    ),
    plain=(
        "which of its questions each person reaches, and so some of their answers to the others' "
        "questions; it may also learn their final group, and who is missing from another's table"
    ),
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT, partition=Partition.VERTICAL, boosted=False),
    or_when=When(Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE),
    since=3,
)

PREDICTIONS = Disclosure(
    number=97,
    topic=Topic.PREDICTIONS,
    audience=Audience.MINER,
    meaning=(
        "each record's class probabilities or number, which parties have its ID, and how many "
        "records each party handled at each step; the parties see the IDs asked for"
    ),
    plain=(
        "the prediction for each person it asks about, and which organisations know that person; "
        "they in turn see who was asked about"
    ),
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT),
    since=3,
)

REASONS = Disclosure(
    number=83,
    topic=Topic.REASONS,
    audience=Audience.MINER,
    meaning=(
        "each record's outcome at every test that it reaches, with the column, the threshold or "
        "category and the party, or that the value is missing"
    ),
    plain="each person's answer to every question put about them, such as “income is above 30,000”",
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT, boosted=False, only_if=Condition.EXPLAIN),
    since=2,
)

PARTIAL_PREDICTIONS = Disclosure(
    number=98,
    topic=Topic.PREDICTIONS,
    audience=Audience.MINER,
    meaning=(
        "the class probabilities or number of a record that only some parties have, from those "
        "parties' columns alone"
    ),
    plain="a prediction for a person whom only some organisations know, from their data alone",
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT, partition=Partition.VERTICAL, only_if=Condition.UNKNOWN_AS_MISSING),
    since=3,
)

PARTIAL_RECORD_PATHS = Disclosure(
    number=89,
    topic=Topic.RECORD_PATHS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "which of its own nodes a record reaches, even if it or another party lacks that record"
    ),
    plain="which of its questions a person reaches, even one whom it or another does not know",
    gravity=Gravity.PEOPLE,
    when=When(
        Purpose.PREDICT,
        partition=Partition.VERTICAL,
        boosted=False,
        only_if=Condition.UNKNOWN_AS_MISSING,
    ),
    since=2,
)
