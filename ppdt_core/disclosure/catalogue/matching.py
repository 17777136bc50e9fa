"""The rows of matching records by their IDs."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

ID_FORMATS = Disclosure(
    number=9,
    topic=Topic.JOB,
    audience=Audience.EVERYONE,
    meaning="each party's id_format, if IDs are matched",
    plain="the job's settings, roles, progress and any refusal",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, Purpose.CHECK, Purpose.OVERLAP, Purpose.EVALUATE),
    since=2,
)

ID_SETS_ON_RING = Disclosure(
    number=23,
    topic=Topic.ID_SETS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "whether the sets of IDs are the same and, if not, their sizes and overlaps, even if a "
        "party then refuses"
    ),
    plain="how many people each table has and how many they share, even if the job is then refused",
    gravity=Gravity.GROUPS,
    when=When(
        Purpose.TRAIN, Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE
    ),
    since=2,
)

ID_COUNTS = Disclosure(
    number=24,
    topic=Topic.ID_SETS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "whether the sets of IDs are the same, each party's number of IDs (rounded up, except to "
        "train one tree in hiding without a floor), and how many all have in common, even if a "
        "party then refuses"
    ),
    plain=ID_SETS_ON_RING.plain,
    gravity=Gravity.GROUPS,
    when=When(
        Purpose.TRAIN, Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.SHARES
    ),
    since=2,
)

OVERLAP_SIZES = Disclosure(
    number=25,
    topic=Topic.ID_SETS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "the rounded sizes of the sets of IDs and how many all have in common, even if a party "
        "then refuses; if they name no holders, the exact sizes and some of the sets' overlaps"
    ),
    plain=ID_SETS_ON_RING.plain,
    gravity=Gravity.GROUPS,
    when=When(Purpose.OVERLAP),
    since=2,
)

COMMON_IDS = Disclosure(
    number=26,
    topic=Topic.COMMON_IDS,
    audience=Audience.DATA_PARTIES,
    meaning="the IDs that all parties have",
    plain=(
        "which of its own people (customers or patients, say) are also {yours}: the identifier of "
        "everyone who is in all the tables"
    ),
    gravity=Gravity.PEOPLE,
    when=When(
        Purpose.TRAIN, Purpose.EVALUATE, partition=Partition.VERTICAL, only_if=Condition.OPENS_IDS
    ),
)

COLUMNS_USED = Disclosure(
    number=27,
    topic=Topic.ID_SETS,
    audience=Audience.DATA_PARTIES,
    meaning="each party's number of columns that the job uses",
    plain="how many columns each has, and of what kind",
    gravity=Gravity.TECHNICAL,
    when=When(
        Purpose.TRAIN, Purpose.EVALUATE, partition=Partition.VERTICAL, only_if=Condition.HIDES_IDS
    ),
    since=2,
    implied=True,  # It is part of the message of ID_COUNTS.
)

WORK_SIZES = Disclosure(
    number=28,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning="the smallest number of IDs that a party has, rounded up",
    plain="the size of each calculation, which outlines the data and the model",
    gravity=Gravity.TECHNICAL,
    when=When(
        Purpose.TRAIN, Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.SHARES
    ),
    or_when=When(Purpose.OVERLAP),
    since=2,
)

OVERLAP_RESULT = Disclosure(
    number=54,
    topic=Topic.OVERLAP_RESULT,
    audience=Audience.MINER,
    meaning="the number of IDs that all parties have",
    plain="how many people are in all the tables",
    gravity=Gravity.GROUPS,
    when=When(Purpose.OVERLAP),
)
