"""The rows of vertical training with `--protocol commutative`."""

from ppdt_core.disclosure.row import Audience, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

NODE_COUNTS = Disclosure(
    number=44,
    topic=Topic.NODE_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning="each unpruned node's party and class counts",
    plain="how many people in each group have each outcome, over all the tables together",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE),
)

RAISED_COUNTS = Disclosure(
    number=45,
    topic=Topic.NODE_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning="the class counts of a node's rows sent down its largest branch",
    plain=NODE_COUNTS.plain,
    gravity=Gravity.GROUPS,
    when=When(
        Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE, raising=True
    ),
)

COLUMN_SIZES = Disclosure(
    number=46,
    topic=Topic.COLUMN_SIZES,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "how many columns each party still considers at each node, how many of all are averaged, "
        "and whether every column has very many categories (the first party, at which parties)"
    ),
    plain="how many columns each has, and of what kind",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE),
)

COLUMN_COUNTS = Disclosure(
    number=47,
    topic=Topic.COLUMN_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "its own columns' counts by value and class at every node, which can be solved for single "
        "records' classes and branches"
    ),
    plain=(
        "counts so detailed that it may work out each person's outcome, and their answers to the "
        "questions on others' columns"
    ),
    gravity=Gravity.PEOPLE,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE),
)

COMPARISONS = Disclosure(
    number=48,
    topic=Topic.COMPARISONS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "at every node, whether each of its own columns reaches the average gain, and whether it "
        "beats each earlier party's standing score"
    ),
    plain="how useful its own columns are beside the others'",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE),
)
