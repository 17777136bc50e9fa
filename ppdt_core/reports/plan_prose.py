"""The sentences of a privacy officer's sheet that depend on the job, apart from the disclosures.

A function that returns a list gives the sentences of one paragraph.
"""

from ppdt_core.disclosure.plan import lacks_dealer, later_uses, options_in_words
from ppdt_core.disclosure.row import Audience
from ppdt_core.exports.wording import counted, shortened
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.policy import rules_for
from ppdt_core.learning.options import Partition, Protocol
from ppdt_core.reports.plan_sheet import Holding, Sheet, listed

NAMED_COLUMNS = 20  # The sheet names this many. If there are more, the annex lists them all.


def title(job: Job) -> str:
    if job.kind.has_folds:
        return "Testing how good a joint model would be"
    return f"Building the joint model “{job.model}”" if job.model else "Building a joint model"


def use_name(job: Job) -> str:
    """A later use of the model, in words that follow "to"."""
    if job.purpose is Purpose.PREDICT:
        if job.explain:
            return "get the reasons for a prediction"
        if job.unknown_as_missing:
            return "predict for people whom a partner lacks"
        return "predict for named people"
    if job.purpose is Purpose.EVALUATE:
        return "test its scores" if job.scores else "test its accuracy"
    if job.purpose is Purpose.IMPORTANCE:
        return "see how much each organisation adds to it"
    return "copy it whole"


def request(sheet: Sheet) -> list[str]:
    job = sheet.job
    kind = "a decision tree"
    if job.training.boost:
        kind = f"a model of small decision trees ({counted(job.training.boost, 'round')} of them)"
    asks = f"The analyst, “{sheet.miner}”, asks {listed(job.parties)} to build {kind}"
    if not job.kind.has_folds:
        asks += "."
    elif job.by_site:
        asks += " once without each organisation's people, and to test it on them."
    else:
        asks += f" {job.folds} times, each time leaving some people out and testing it on them."
    if job.partition is Partition.VERTICAL:
        tables = "The tables hold different facts about the same people, matched by an identifier."
    else:
        tables = "The tables hold the same facts about different people."
    return [
        asks,
        "A tree is a chain of questions that sorts people into groups, to predict an outcome.",
        *options_in_words(job.training),
        tables,
        *_computing(sheet),
    ]


def gives(sheet: Sheet) -> list[str]:
    me = sheet.party
    if not sheet.may_have_table:
        return [f"No data: {me} has no table in this job."]
    scrambled = (
        "The table is not handed over: apart from what is listed below, all that leaves "
        f"{me} is scrambled."
    )
    if sheet.holding is not None:
        return [*_contents(sheet.holding), scrambled]

    # The miner wrote this sheet, and does not know what is in the table.
    use = "The use of its table"
    if me not in sheet.among(Audience.DATA_PARTIES):
        use += ", if it has one"
    if me in sheet.among(Audience.CLASS_PARTIES):
        use += ", with the outcome column"
    return [f"{use}.", scrambled]


def collusion(sheet: Sheet) -> list[str]:
    trio = [*sheet.among(Audience.HOLDERS), *sheet.among(Audience.DEALER)]
    if sheet.job.training.protocol is Protocol.COMMUTATIVE:
        danger = (
            f"No two of {listed(sheet.job.parties)} may share what they see: together they could "
            "follow the others' people through the tree."
        )
    elif lacks_dealer(sheet.members):
        danger = (
            f"{listed(trio)} must not share what they see: together they could unscramble "
            "everyone's data. Nobody else helps them compute."
        )
    else:
        names = listed(trio) if trio else "the three that compute or supply random numbers"
        danger = (
            f"No two of {names} may share what they see: together they could unscramble "
            "everyone's data."
        )
    return [
        danger,
        "The software cannot prevent or notice that. All must run it unaltered, and it has had no "
        "outside audit.",
    ]


def kept(sheet: Sheet) -> list[str]:
    job = sheet.job
    if job.kind.has_folds:
        model = f"No model is kept. {sheet.miner} gets the test's results."
    else:
        piece = "the whole model"
        if job.partition is Partition.VERTICAL:
            piece = "its own part of the model"
        model = (
            f"Each organisation with a table keeps {piece} and a list of its own people in the "
            f"job. {sheet.miner} keeps the model's layout."
        )
    return [
        model,
        "Each organisation keeps a log of what it sent, without values or identifiers. The "
        "software neither encrypts these files nor lets them expire, and anyone can keep what "
        "they learned.",
    ]


def withdrawal(sheet: Sheet) -> list[str]:
    """How to withdraw. The last sentence leads up to `withdrawal_command`, if there is one."""
    job = sheet.job
    me = sheet.party
    if job.kind.has_folds:
        return [
            f"At any time, {me}'s data steward can take {sheet.miner} off the rule “validate” in "
            "party.yaml. That stops the test, and any later one.",
            "What others have learned cannot be taken back.",
        ]
    if job.partition is Partition.VERTICAL:
        copies = "a copy of the model that the analyst was given"
    else:
        copies = "their own copies of the model"
    stopped = "the job"
    if sheet.may_have_table:
        stopped += ", and every later use of the model through this software"
    return [
        f"What others have learned cannot be taken back, nor can {copies}.",
        f"At any time, {me}'s data steward can stop {stopped}:",
    ]


def withdrawal_command(job: Job) -> str | None:
    if not job.kind.stores_model:  # There is no model to withdraw from.
        return None
    return f"ppdt-party withdraw party.yaml {job.model or 'MODEL'} --delete"


def later(sheet: Sheet) -> list[str]:
    """Which later uses of the model the party's policy allows. Empty if no model is kept."""
    uses = later_uses(sheet.job)
    policy = sheet.policy
    if not uses:
        return []
    more = "Using the model discloses more, as the annex lists."
    if policy is None or not sheet.may_have_table:
        return [more, "Each use needs the permission of the organisations with a table."]
    allowed = [
        use_name(use.job)
        for use in uses
        if all(sheet.miner in policy.miners(rule) for rule in rules_for(use.job))
        and not (use.job.unknown_as_missing and policy.if_unknown == "skip")
    ]
    if not allowed:
        return [more, f"{sheet.party}'s policy allows {sheet.miner} no such use at present."]
    when = (
        "Once its data steward releases the model"
        if policy.release_models
        else "With no further sign-off"
    )
    return [more, f"{when}, {sheet.party}'s policy lets {sheet.miner} {listed(allowed)}."]


def _contents(holding: Holding) -> list[str]:
    names = [shortened(name, 40) for name in holding.columns[:NAMED_COLUMNS]]
    if more := len(holding.columns) - len(names):
        names.append(f"{more:,} more (see the annex)")
    columns = f", with the columns {listed(names)}" if names else ""
    if holding.label:
        outcome = f"The outcome column is “{holding.label}”."
        if holding.weight:
            outcome += f" The column “{holding.weight}” says how much each record counts."
    else:
        outcome = "It does not have the outcome column."
    return [f"The use of {counted(holding.rows, 'record')}{columns}.", outcome]


def _computing(sheet: Sheet) -> list[str]:
    holders = sheet.among(Audience.HOLDERS)
    dealer = sheet.among(Audience.DEALER)
    if sheet.job.training.protocol is Protocol.COMMUTATIVE or not holders:
        return []
    if not dealer:
        return [f"The computing is done on scrambled data by {listed(holders)} alone."]
    return [
        f"The computing is done on scrambled data by {listed(holders)}, with random numbers from "
        f"{listed(dealer)}."
    ]
