"""The rows that apply only if the job and every policy have given up a default."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

COMMON_IDS = Disclosure(
    topic=Topic.COMMON_IDS,
    audience=Audience.DATA_PARTIES,
    points=[
        "Each party learns the IDs that all the parties have.",
        "Under a study's filter, each of those people meets every party's conditions. A person "
        "who is known to be in every table but is left out fails some condition.",
    ],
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
    points=[
        "Horizontal parties learn every class, category and number that is not declared, even a "
        "single record's. For a column with more numbers than `max_bins`, they learn the value at "
        "each quantile instead.",
        "One horizontal tree shows each node's column, the non-empty bins on either side of its "
        "cut, and the class counts that subtree raising tries. It shows whether rows are divided "
        "among the branches, and in what proportions. From that, the weight of the rows that lack "
        "the tested value can follow.",
        "One vertical tree shows a party the depth and the neighbouring non-empty bins of each of "
        "its own cuts, pruned or not. Hidden matching then shows each party's exact number of "
        "IDs, as well as its number of columns.",
    ],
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
    points=[
        "The holders learn each shuffled row's branch at every test, or that the row lacks the "
        "tested value. They learn the proportions in which such rows are divided, and every leaf "
        "that those rows reach. They learn the same for all that subtree raising tries.",
    ],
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
