"""The results of using a model, and of testing one."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Model, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

PREDICTIONS = Disclosure(
    topic=Topic.PREDICTIONS,
    audience=Audience.MINER,
    meaning=(
        "Each record's class probabilities or number, which parties have its ID, and how many "
        "records each party handled at each step. If several horizontal parties have an ID, each "
        "one's answer, though none is printed. The parties see the IDs that are asked for. Scores "
        "are exact, and in time a model like this one can be learned from them. In a vertical "
        "regression their unit bounds the outcomes. Which records a party refuses, and so whom it "
        "trained on, and which have a bad row there. Under `predict_values`, the answers for "
        "values that the miner chooses: these find that party's tests, and with a fixed ID tell "
        "more of the other parties' rows than one score does. A guess also shows that party's "
        "column names, their types and how it reads them. The other parties see which records "
        "come with values, and for whom, and each hears whether the others allow values. "
        "With reasons, the classes' names come once the first record is paid for."
    ),
    plain=(
        "the prediction for each person it asks about, from many of which the model can be "
        "imitated, and which organisations know that person; they in turn see who was asked about"
    ),
    gravity=Gravity.PEOPLE,
    when=[When(Purpose.PREDICT)],
)

PARTIAL_PREDICTIONS = Disclosure(
    topic=Topic.PREDICTIONS,
    audience=Audience.MINER,
    meaning=(
        "The class probabilities or number of a record that some parties lack, from the other "
        "parties' columns alone. One tree also shows whether a party without a test lacks the "
        "record and, if no party has it, the answer for a row without values."
    ),
    plain=("a prediction for a person whom only some organisations know, from their data alone"),
    gravity=Gravity.PEOPLE,
    when=[
        When(Purpose.PREDICT, partition=Partition.VERTICAL, only_if=Condition.UNKNOWN_AS_MISSING)
    ],
)

RECORD_PATHS = Disclosure(
    topic=Topic.RECORD_PATHS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "Which of its own nodes each record reaches. For the party with the leaves' classes, that "
        "is the leaf. That party and the root's owner also learn which records do not start, since "
        "some other party refuses them, cannot read them, or has a test and lacks them, but not "
        "which party or why. Under `--if-unknown missing`, records that a party lacks start too, "
        "so the rest are known to be refused or unreadable. A tree without a floor also shows "
        "when a tested value is missing. In an evaluation, the party with the classes learns who "
        "has a `group`, and roughly how many rows its people have on average."
    ),
    plain=(
        "which of its questions each person reaches, and so some of their answers to the others' "
        "questions; it can also learn their final group, and who is missing from another's table"
    ),
    gravity=Gravity.PEOPLE,
    when=[
        When(Purpose.PREDICT, partition=Partition.VERTICAL, boosted=False),
        When(Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE),
    ],
)

REASONS = Disclosure(
    topic=Topic.REASONS,
    audience=Audience.MINER,
    meaning=(
        "Of one tree, each record's answer at every test that it reaches, with the node, column, "
        "party, and threshold or category. Of boosted trees, the four columns that moved each "
        "record's score most, or most towards a class that the miner names, and by exactly how "
        "much. With those come the names and parties of all tested columns and, in regression, a "
        "unit that bounds the outcomes. The parties see which records are explained, and the "
        "number of any class that is named."
    ),
    plain=(
        "what decided each person's prediction: answers such as “income is above 30,000”, or the "
        "four columns that counted most"
    ),
    plain_by_model={
        Model.ONE_TREE: (
            "what decided each person's prediction: answers such as “income is above 30,000”"
        ),
        Model.BOOSTED: (
            "what decided each person's prediction: the four columns that counted most"
        ),
        Model.REGRESSION: (
            "what decided each person's prediction: the four columns that counted most"
        ),
    },
    gravity=Gravity.PEOPLE,
    when=[When(Purpose.PREDICT, only_if=Condition.EXPLAIN)],
)

CONFUSION = Disclosure(
    topic=Topic.EVALUATION,
    audience=Audience.MINER,
    meaning=(
        "The classes and the pooled confusion matrix, whose cells can be below the floor. In "
        "regression, the number of rows, RMSE, MAE and R2, in a validation after up to 10 of the "
        "rounds. In an evaluation, whose held-out rows include some that were trained on, and "
        "whether an outcome is too large to score, and which sites are left out. The figures of "
        "a site that did not train the model can be had alone."
    ),
    plain=(
        "the possible outcomes, and how often each was predicted rightly or wrongly, or how far "
        "off a predicted number is on average"
    ),
    plain_by_model={
        Model.ONE_TREE: (
            "the possible outcomes, and how often each was predicted rightly or wrongly"
        ),
        Model.BOOSTED: (
            "the possible outcomes, and how often each was predicted rightly or wrongly"
        ),
        Model.REGRESSION: "how far off the predicted numbers are on average",
    },
    gravity=Gravity.GROUPS,
    when=[When(Purpose.EVALUATE, Purpose.VALIDATE)],
)

FIGURES = Disclosure(
    topic=Topic.FIGURES,
    audience=Audience.MINER,
    meaning=(
        "The pooled accuracy, log loss and each class's AUC, in a boosted validation after up to "
        "10 of the rounds. The Brier score, and each class's KS, calibration slope and its error. "
        "For up to 16 bands of scores with their bounds, and for up to 10 deciles, the number of "
        "rows, mean score and classes. Unless there is only one, each has at least 10 rows and "
        "keeps the floor. Any rows between a decile's end and a band's keep the floor too. With "
        "three classes or more, one class's bands can differ by a few rows from another's, or from "
        "the confusion matrix, and so show those rows' classes. For the "
        "intervals, the pooled number of rows that a row's person has on average, as the nearest "
        "power of √2. "
        "In a vertical validation, each gain from joining with its interval."
    ),
    plain=("how good the predictions are, overall and for groups of ten or more with like scores"),
    plain_by_model={
        Model.REGRESSION: "how good the predictions are",
    },
    gravity=Gravity.GROUPS,
    when=[When(Purpose.EVALUATE, Purpose.VALIDATE, only_if=Condition.GIVES_SCORES)],
)

OWNERS_FIGURES = Disclosure(
    topic=Topic.FIGURES,
    audience=Audience.CLASS_PARTIES,
    meaning=(
        "In an evaluation, the first such party gets the figures that the miner gets. In a "
        "validation, each gets the pooled class counts, accuracy, AUC, log loss, Brier score, KS, "
        "calibration slope and sum of scores, or a regression's figures. "
        "If the other horizontal parties have only a few dozen rows, their "
        "classes can be solved for. "
        "A vertical one also gets its gain from joining, and any partner's, with their intervals."
    ),
    plain=("how many people have each outcome, and how good the predictions are"),
    plain_by_model={
        Model.REGRESSION: "how good the predictions are",
    },
    gravity=Gravity.GROUPS,
    when=[
        When(Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.SHARES),
        When(Purpose.VALIDATE),
    ],
)

SITE_FIGURES = Disclosure(
    topic=Topic.SITE_FIGURES,
    audience=Audience.MINER,
    meaning=(
        "Each site's own class counts, accuracy, AUC, log loss, Brier score, KS, calibration slope "
        "and sum of scores. If some site has 1 to k − 1 rows of a class, then only each site's "
        "number of rows and, for a class of which it has k, its AUC and its count to a power of "
        "two. In regression, its number of rows, RMSE, MAE and R2."
    ),
    plain=(
        "how many of each organisation's people have each outcome, and how well they are predicted"
    ),
    plain_by_model={
        Model.REGRESSION: (
            "how many people each organisation has, and how well they are predicted"
        ),
    },
    gravity=Gravity.GROUPS,
    when=[
        When(
            Purpose.VALIDATE,
            Purpose.EVALUATE,
            partition=Partition.HORIZONTAL,
            only_if=Condition.BY_SITE,
        )
    ],
)

IMPORTANCE = Disclosure(
    topic=Topic.IMPORTANCE,
    audience=Audience.MINER,
    meaning=("Each party's part of the gains of all tests, to the nearest percent."),
    plain=("how much each organisation's columns add to the model, as a percentage"),
    gravity=Gravity.TECHNICAL,
    when=[When(Purpose.IMPORTANCE, partition=Partition.VERTICAL, boosted=True)],
)

EXPORT = Disclosure(
    topic=Topic.EXPORT,
    audience=Audience.MINER,
    meaning=(
        "The whole model. One tree has its class counts. Boosted trees have every category of a "
        "tested column, and each node's value, gain and sum of Hessians, from which its number of "
        "rows can be worked out. A model that an earlier release boosted by sampling has its "
        "samples' counts. With it comes how each party read each tested column: the header, the "
        "entries of `missing` and `values` and the value labels that bear on the tests, and the "
        "forms of its numbers and dates."
    ),
    plain=(
        "the whole model: every question, and each group's size and its outcomes or score, "
        "with the names and codes that each organisation uses for the columns in those questions"
    ),
    plain_by_model={
        Model.ONE_TREE: (
            "the whole model: every question, and each group's size and outcomes, with the "
            "names and codes that each organisation uses for the columns in those questions"
        ),
        Model.BOOSTED: (
            "the whole model: every question, and each group's size and score, with the names "
            "and codes that each organisation uses for the columns in those questions"
        ),
        Model.REGRESSION: (
            "the whole model: every question, and each group's size and score, with the names "
            "and codes that each organisation uses for the columns in those questions"
        ),
    },
    gravity=Gravity.GROUPS,
    when=[When(Purpose.EXPORT)],
)
