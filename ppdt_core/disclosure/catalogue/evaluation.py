"""The rows of evaluating a model on held-out rows, and of cross-validation."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

FIGURES = Disclosure(
    number=71,
    topic=Topic.FIGURES,
    audience=Audience.MINER,
    meaning=(
        "the pooled AUC and log loss and, for up to 16 bands of scores with at least 10 held-out "
        "rows each (or one band of all), their number, mean score and classes"
    ),
    plain="how good the predictions are, overall and for groups of ten or more with like scores",
    gravity=Gravity.GROUPS,
    when=When(Purpose.EVALUATE, Purpose.VALIDATE, only_if=Condition.GIVES_SCORES),
    since=2,
)

FOLD_DIFFERENCES = Disclosure(
    number=77,
    topic=Topic.NODE_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning="the differences between the folds' counts, which can be of groups below the floor",
    plain="the outcomes of very small groups, by comparing the models of the different tests",
    gravity=Gravity.RECORDS,
    when=When(Purpose.VALIDATE, partition=Partition.HORIZONTAL),
    since=2,
    implied=True,  # It follows from the node counts of the folds.
)

COUNTS_WITHOUT_SITE = Disclosure(
    number=79,
    topic=Topic.NODE_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "the counts of a model trained without each site, from which that site's own counts "
        "follow wherever two models have the same tests"
    ),
    plain=(
        "each organisation's own totals for many groups, by comparing the models built with and "
        "without it"
    ),
    gravity=Gravity.GROUPS,
    when=When(Purpose.VALIDATE, partition=Partition.HORIZONTAL, only_if=Condition.BY_SITE),
    since=2,
    implied=True,  # It follows from the node counts of the folds.
)

CONFUSION = Disclosure(
    number=104,
    topic=Topic.EVALUATION,
    audience=Audience.MINER,
    meaning=(
        "the classes and the pooled confusion matrix or, in regression, the number of rows, RMSE, "
        "MAE and R2; whose held-out rows include some that were trained on; and whether they are "
        "too few, or have an outcome too large to score"
    ),
    plain=(
        "the possible outcomes, and how often each was predicted rightly or wrongly; or how far "
        "off a predicted number is on average"
    ),
    gravity=Gravity.GROUPS,
    when=When(Purpose.EVALUATE),
    since=3,
)

OWNERS_FIGURES = Disclosure(
    number=105,
    topic=Topic.FIGURES,
    audience=Audience.CLASS_PARTIES,
    meaning="(only the first of them) the figures that the miner gets",
    plain=FIGURES.plain,
    gravity=Gravity.GROUPS,
    when=When(Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.SHARES),
    since=3,
)

WORK_SIZES = Disclosure(
    number=106,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning=(
        "the number of classes, or that it is a regression; of vertical data also the number of "
        "records, each tree's shape, whether it divides a row that lacks a value and, under "
        "`--match hidden`, each party's number of branches to within 16"
    ),
    plain="the size of each calculation, which outlines the data and the model",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.EVALUATE, partition=Partition.HORIZONTAL),
    or_when=When(Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.SHARES),
    since=3,
)

TREE_KIND = Disclosure(
    number=111,
    topic=Topic.TABLE_SIZE,
    audience=Audience.DATA_PARTIES,
    meaning="the number of classes, and whether the tree divides a row that lacks a value",
    plain="the number of possible outcomes",
    gravity=Gravity.TECHNICAL,
    when=When(
        Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.SHARES, boosted=False
    ),
    since=3,
)

FOLDS_CONFUSION = Disclosure(
    number=107,
    topic=Topic.EVALUATION,
    audience=Audience.MINER,
    meaning=(
        "over all folds, the classes and the confusion matrix or, in regression, the number of "
        "rows, RMSE, MAE and R2"
    ),
    plain=CONFUSION.plain,
    gravity=Gravity.GROUPS,
    when=When(Purpose.VALIDATE),
    since=3,
)

FIGURES_BY_ROUND = Disclosure(
    number=108,
    topic=Topic.FIGURES,
    audience=Audience.MINER,
    meaning=(
        "the accuracy, each class's AUC and the log loss, or a regression's figures, after up to "
        "10 of the rounds"
    ),
    plain=FIGURES.plain,
    gravity=Gravity.GROUPS,
    when=When(Purpose.VALIDATE, boosted=True),
    since=3,
    implied=True,  # It is part of the sums of FIGURES or, in regression, of FOLDS_CONFUSION.
)

FOLDS_FIGURES = Disclosure(
    number=109,
    topic=Topic.FIGURES,
    audience=Audience.CLASS_PARTIES,
    meaning=(
        "the pooled class counts, accuracy, AUC and log loss over all folds, or a regression's "
        "figures; if the other horizontal parties have only a few dozen rows, their classes can "
        "be solved for"
    ),
    plain="how many people have each outcome, and how good the predictions are overall",
    gravity=Gravity.GROUPS,
    when=When(Purpose.VALIDATE),
    since=3,
)

SITE_FIGURES = Disclosure(
    number=110,
    topic=Topic.SITE_FIGURES,
    audience=Audience.MINER,
    meaning=(
        "each site's own class counts, accuracy, AUC and log loss or, in regression, its number "
        "of rows, RMSE, MAE and R2"
    ),
    plain=(
        "how many of each organisation's people have each outcome, and how well they are predicted"
    ),
    gravity=Gravity.GROUPS,
    when=When(Purpose.VALIDATE, partition=Partition.HORIZONTAL, only_if=Condition.BY_SITE),
    since=3,
)
