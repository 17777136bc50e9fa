"""The rows that apply only if the job and every policy have given up a default."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

COMMON_IDS = Disclosure(
    topic=Topic.COMMON_IDS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "The IDs that all the parties have. Under a study's filter, each of these people meets "
        "every party's conditions, and someone whom all are known to have but who is left out "
        "fails one."
    ),
    plain=(
        "which of its own people (customers or patients, say) are also {yours}: the identifier of "
        "everyone who is in all the tables"
    ),
    gravity=Gravity.PEOPLE,
    when=[
        When(
            Purpose.TRAIN,
            Purpose.EVALUATE,
            partition=Partition.VERTICAL,
            only_if=Condition.OPENS_IDS,
        )
    ],
)

EXACT_VALUES = Disclosure(
    topic=Topic.EXACT_VALUES,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "On horizontal data, every class, category and number that is not declared, even one "
        "record's. If a column has more numbers than `max_bins`, the value at each quantile "
        "instead. Of one horizontal tree, each node's column and the non-empty bins on either side "
        "of its cut, and the class counts that subtree raising tries. Also whether and in what "
        "proportions rows are divided, from which the weight of the rows that lack the tested "
        "value can follow. Of one vertical tree, the depth and the neighbouring non-empty bins of "
        "each of its own cuts, pruned or not. Under hidden matching, also each party's exact "
        "numbers of IDs and columns."
    ),
    plain=(
        "details that can come from one person, such as a rare diagnosis or an exact income beside "
        "a dividing line, but is not told whose"
    ),
    gravity=Gravity.RECORDS,
    when=[
        When(Purpose.TRAIN, partition=Partition.HORIZONTAL, only_if=Condition.HAS_NO_FLOOR),
        When(
            Purpose.TRAIN,
            partition=Partition.VERTICAL,
            protocol=Protocol.SHARES,
            boosted=False,
            only_if=Condition.HAS_NO_FLOOR,
        ),
    ],
)

DIVIDED_ROWS = Disclosure(
    topic=Topic.DIVIDED_ROWS,
    audience=Audience.HOLDERS,
    meaning=(
        "Each shuffled row's branch at every test, or that it lacks the tested value. The "
        "proportions in which such rows are divided, and every leaf that they reach. The same for "
        "all that subtree raising tries."
    ),
    plain=(
        "each person's answers to the model's questions, in a shuffled list without identifiers, "
        "where an unusual person can still be recognised"
    ),
    gravity=Gravity.RECORDS,
    when=[
        When(
            Purpose.TRAIN,
            partition=Partition.VERTICAL,
            protocol=Protocol.SHARES,
            boosted=False,
            only_if=Condition.HAS_NO_FLOOR,
        )
    ],
)
