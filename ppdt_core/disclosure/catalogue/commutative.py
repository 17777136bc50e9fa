"""The rows that apply only under `--protocol commutative`."""

from ppdt_core.disclosure.row import Audience, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

ID_SETS = Disclosure(
    topic=Topic.ID_SETS,
    audience=Audience.DATA_PARTIES,
    points=[
        "Each party learns whether all have the same IDs. If not, it learns the exact sizes of "
        "their sets of IDs and of the overlaps, even if a party then refuses. A study's filter "
        "applies to the sets first.",
    ],
    plain=("how many people each table has, and how many they have in common"),
    gravity=Gravity.GROUPS,
    when=[
        When(
            Purpose.TRAIN,
            Purpose.EVALUATE,
            partition=Partition.VERTICAL,
            protocol=Protocol.COMMUTATIVE,
        )
    ],
)

COLUMN_SIZES = Disclosure(
    topic=Topic.COLUMN_SIZES,
    audience=Audience.DATA_PARTIES,
    points=[
        "At each node, the parties learn how many columns each still considers, and how many "
        "count towards the columns' average gain, which a C4.5 test must reach. The average "
        "leaves out columns with no valid test or very many categories. The parties learn whether "
        "every column has very many categories, and the first party learns at which parties that "
        "is so.",
    ],
    plain=("how many columns each has, and of what kind"),
    gravity=Gravity.TECHNICAL,
    when=[When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE)],
)

COLUMN_COUNTS = Disclosure(
    topic=Topic.COLUMN_COUNTS,
    audience=Audience.DATA_PARTIES,
    points=[
        "At every node, each party learns its own columns' counts by value and class. The counts "
        "can be solved for single records' classes and branches.",
    ],
    plain=(
        "counts so detailed that it can work out each person's outcome, and their answers to the "
        "questions on others' columns"
    ),
    gravity=Gravity.PEOPLE,
    when=[When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE)],
)

COMPARISONS = Disclosure(
    topic=Topic.COMPARISONS,
    audience=Audience.DATA_PARTIES,
    points=[
        "At every node, each party learns whether each of its columns reaches the columns' "
        "average gain. For each party that is earlier in the topology, it also learns which of "
        "its own columns beat that party's best column so far.",
    ],
    plain=("how useful its own columns are beside the others'"),
    gravity=Gravity.GROUPS,
    when=[When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE)],
)

NODE_COUNTS = Disclosure(
    topic=Topic.NODE_COUNTS,
    audience=Audience.DATA_PARTIES,
    points=[
        "Each party learns every node's party and class counts, even if the node is pruned later.",
    ],
    plain=("how many people in each group have each outcome"),
    gravity=Gravity.GROUPS,
    when=[When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE)],
)

RAISED_COUNTS = Disclosure(
    topic=Topic.RAISED_COUNTS,
    audience=Audience.DATA_PARTIES,
    points=[
        "Each party learns the class counts of a node's rows when they are sent down its largest "
        "branch.",
    ],
    plain=NODE_COUNTS.plain,
    gravity=Gravity.GROUPS,
    when=[
        When(
            Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE, raising=True
        )
    ],
)
