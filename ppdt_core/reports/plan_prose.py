"""The sentences of a privacy officer's sheet, apart from the disclosures.

A function that returns a list gives the sentences of one paragraph. No sentence has a condition in
it: whatever the job, the study, the policy or the roles settle is settled here.
"""

from collections.abc import Sequence
from datetime import date

from ppdt_core.disclosure import plan
from ppdt_core.disclosure.row import Audience
from ppdt_core.exports.wording import counted, listed
from ppdt_core.jobs.conditions import in_words
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Counted, Purpose
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.options import Partition, Protocol
from ppdt_core.limits import MAX_VERSIONS
from ppdt_core.reports.plan_sheet import Sheet

# The most characters of each list that fit on the page. A longer one is attached instead.
_ROOM = {"Cohort": 250, "Columns": 640}
_COUNTED: dict[Counted, str] = {
    "runs": "model",
    "evaluations": "later test",
    "predicted_rows": "prediction",
}


def title(sheet: Sheet) -> str:
    job = sheet.job
    if sheet.is_of_whole_study:
        return "Taking part in a joint study"
    if job.kind.has_folds:
        return "Testing how good a joint model would be"
    return f"Building the joint model “{job.model}”" if job.model else "Building a joint model"


def request(sheet: Sheet) -> list[str]:
    job = sheet.job
    asks = f"The analyst, “{sheet.miner}”, asks {listed(job.parties)} to "
    if sheet.is_of_whole_study:
        descriptions = [each for each in sheet.covered if each.kind.summarises_rows]
        if any(each.by_site for each in descriptions):
            asks += "summarise their people, site by site too, and to "
        elif descriptions:
            asks += "summarise their people, and to "
        return [asks + "build and test models.", plan.GROUPS]
    asks += "build a model"
    if not job.kind.has_folds:
        asks += "."
    elif job.by_site:
        asks += " once without each organisation's people, and to test it on them."
    else:
        asks += f" {job.folds} times, each time leaving some people out and testing it on them."
    options = job.training.model_copy(update={"columns": None})  # `data` names those.
    return [asks, plan.GROUPS, *plan.options_in_words(options)]


def data(sheet: Sheet) -> list[str]:
    me, holding = sheet.party, sheet.holding
    if not sheet.gives_data:
        return [f"No data: {me} has no table. It holds no identifier, and is sent none."]
    if sheet.job.partition is Partition.VERTICAL:
        tables = "The tables hold different facts about the same people."
    else:
        tables = "The tables hold the same facts about different people."
    lists, attached = _lists(sheet), attachments(sheet)
    sentences = [tables]
    if "Cohort" in attached:
        sentences.append("The cohort is defined in the attachment.")
    elif lists["Cohort"]:
        sentences.append(f"The cohort is the people {lists['Cohort']}.")
    else:
        sentences.append("No condition narrows the cohort.")
    if lists["Cohort"] and sheet.job.partition is Partition.VERTICAL:
        sentences.append("A match shows that a person is in that cohort.")
    if holding:  # A sheet that the miner wrote has none.
        sentences.append(f"{me} allows the use of {counted(holding.rows, 'record')}.")
    sentences += _outcome(sheet)
    if holding and holding.weight:
        sentences.append(f"“{holding.weight}” says how much each record counts.")
    return [*sentences, "No table is handed over: all that leaves is scrambled, or listed below."]


def columns(sheet: Sheet) -> list[str]:
    """Those that the outcome is predicted from."""
    if "Columns" in attachments(sheet):
        return ["They are listed in the attachment."]
    names = _lists(sheet)["Columns"]
    return [f"{names}."] if names else []


def attachments(sheet: Sheet) -> dict[str, str]:
    """The lists that are too long for the page."""
    return {name: text for name, text in _lists(sheet).items() if len(text) > _ROOM[name]}


def identifier(sheet: Sheet) -> list[str]:
    me, names = sheet.party, sheet.holding.identifiers if sheet.holding else None
    matching = [job for job in sheet.covered if job.aligns_rows or job.kind.counts_common_ids]
    if names is not None and not names:
        sentences = [f"No column is marked as identifying people, and no identifier leaves {me}."]
    else:
        column = f"by {listed([f'“{name}”' for name in names])}" if names else "by an ID column"
        if not matching:
            use = f"That is not used to match records, and no identifier leaves {me}."
        else:
            use = f"That is used to match records, and leaves {me} only in encrypted form."
        sentences = [f"People are identified {column}.", use]
    if any(job.aligns_rows and job.opens_ids for job in matching):
        sentences.append("Each organisation with a table is told which of its people matched.")
    elif matching:
        sentences.append("Nobody is told who matched.")
    if sheet.covers(Purpose.PREDICT):
        sentences.append("For a prediction, the analyst sends an identifier that it already has.")
    return sentences


def inferences(sheet: Sheet) -> list[str]:
    tables = len(sheet.among(Audience.DATA_PARTIES))
    predicted_rows = sheet.quotas.get("predicted_rows")
    if sheet.policy and not sheet.covers(Purpose.PREDICT):
        predicted_rows = 0
    sentences = plan.inferences(
        sheet.covered or [sheet.job],
        can_have_two_tables=tables <= 2 or sheet.can_leave_sites_out,
        predicted_rows=predicted_rows,
    )
    if sheet.can_leave_sites_out:
        sentences.append(
            f"The analyst can leave sites out of a job, and {sheet.party} is not shown a job "
            "without it. Comparing such jobs gives the others its totals for each group."
        )
    return sentences


def collusion(sheet: Sheet) -> list[str]:
    job, holders, dealer = sheet.job, sheet.among(Audience.HOLDERS), sheet.among(Audience.DEALER)
    harm = "together they could unscramble everyone's data."
    everyone = "No two of the organisations are allowed to share what they see: "
    if len(job.parties) == 2:
        everyone = f"{listed(job.parties)} must not share what they see: "
    if sheet.can_leave_sites_out:
        dangers = [f"{everyone}any two can come to compute, and {harm}"]
    elif not any(each.training.protocol is Protocol.SHARES for each in (job, *sheet.covered)):
        dangers = []
    elif not holders:
        dangers = [f"The organisations that compute must not share what they see: {harm}"]
    elif not dealer:
        dangers = [f"{listed(holders)} must not share what they see: they compute, and {harm}"]
    else:
        dangers = [
            f"{listed(holders)} compute, with random numbers from {listed(dealer)}. No two of "
            f"these three are allowed to share what they see: {harm}"
        ]
    if any(each.training.protocol is Protocol.COMMUTATIVE for each in sheet.covered):
        dangers.append(f"{everyone}they could follow the others' people through the model.")
    return [
        *dangers,
        "The software cannot prevent or notice that. All must run it unaltered, and it has had no "
        "outside audit.",
    ]


def connections(sheet: Sheet) -> list[str]:
    if not sheet.relay:
        return ["There is no relay: all connections are direct and encrypted."]
    return [
        f"Encrypted messages pass through the analyst's relay, {sheet.relay}. It cannot read or "
        "forge them, but sees who sends how much to whom, and when. That hints at tables' sizes."
    ]


def limits(sheet: Sheet) -> list[str]:
    policy = sheet.policy
    has_model = sheet.is_of_whole_study or sheet.job.kind.stores_model
    if policy is None:
        later = "Using the model discloses more, and needs each policy's permission."
        return ["Each organisation's policy sets its quotas and last day.", *[later] * has_model]
    last_day = _last_day(sheet, policy)
    sentences = [f"The last day is {last_day} (UTC)." if last_day else "There is no last day."]
    if not sheet.gives_data:
        return sentences
    charged = {job.kind.quota for job in sheet.covered}
    quotas = [
        f"any number of {noun}s" if most == "unlimited" else counted(most, noun)
        for what, noun in _COUNTED.items()
        if what in charged and (most := sheet.quotas.get(what)) is not None
    ]
    if quotas:
        trials = ", trial models included" if sheet.covers(Purpose.VALIDATE) else ""
        sentences.append(f"The quota is {listed(quotas)} in all{trials}.")
    if sheet.covers(Purpose.VALIDATE) and sheet.job.partition is Partition.VERTICAL:
        sentences.append("A trial includes one on the columns of the outcome's owner alone.")
        if policy.partner_gain and (sheet.study is None or sheet.study.allows.partner_gain):
            sentences.append(f"{sheet.party} lets each partner learn what its own columns add.")
    if has_model:
        sentences += _uses(sheet, policy)
    return sentences


def retention(sheet: Sheet) -> list[str]:
    me, job = sheet.party, sheet.job
    forever = (
        "These files are not encrypted, and none expires: each stays until its keeper deletes it."
    )
    if not sheet.gives_data:
        return [f"{me} keeps a log of what it sent, without values or identifiers.", forever]
    if not (sheet.covers(Purpose.TRAIN) or sheet.is_of_whole_study):
        models = "No model is kept. The analyst keeps the test's results."
    else:
        piece = (
            "its own part of each"
            if job.partition is Partition.VERTICAL
            else "a whole copy of each"
        )
        models = (
            f"Each organisation with a table keeps {piece} model (up to {MAX_VERSIONS} versions), "
            "and a list of its people who were used. The analyst keeps the layout, and all its "
            "results."
        )
    log = f"{me} also keeps a log without values or identifiers, and coded summaries of its table."
    return [models, log, forever]


def withdrawal(sheet: Sheet) -> list[str]:
    me, job = sheet.party, sheet.job
    steward = f"At any time, {me}'s data steward can"
    deletion = f"(ppdt-party withdraw party.yaml {job.model or 'MODEL'} --delete)"
    if sheet.is_of_whole_study:
        piece = "part" if job.partition is Partition.VERTICAL else "copy"
        deletes = f", and delete its {piece} of a model {deletion}" if sheet.gives_data else ""
        sentences = [f"{steward} stop all jobs (ppdt-party withdraw party.yaml --study){deletes}."]
    elif not job.kind.stores_model:
        sentences = [f"{steward} stop the test, by stopping the software."]
    elif sheet.gives_data:
        sentences = [
            f"{steward} stop the job and the analyst's use of the model, and delete what {me} "
            f"keeps of it {deletion}."
        ]
    else:
        sentences = [f"{steward} stop the job {deletion}."]
    if not sheet.gives_data:
        return sentences
    lost = ["what others have learned"]
    if job.partition is Partition.HORIZONTAL and sheet.covers(Purpose.TRAIN):
        lost.append("their own copies of a model")
    if sheet.covers(Purpose.EXPORT):
        lost.append("a model that the analyst has copied")
    return [*sentences, f"Nothing takes back {listed(lost, 'or')}."]


def agreement(sheet: Sheet) -> list[str]:
    me = sheet.party
    agreed = f"For {me}, I agree to this {'study' if sheet.is_of_whole_study else 'job'}."
    if sheet.policy is None:
        return [
            agreed,
            "The analyst prepared this sheet. `ppdt-party plan party.yaml --format html` prints "
            f"{me}'s own, with its columns, limits and approval code.",
        ]
    return [
        agreed,
        "Sign only once each owner has confirmed its fingerprint.",
        "Keep this internal.",
    ]


def _lists(sheet: Sheet) -> dict[str, str]:
    study = sheet.study
    if not sheet.gives_data:
        return dict.fromkeys(_ROOM, "")
    conditions = study.where.items() if study else ()
    stated: Sequence[str] = sheet.job.training.columns or (study and study.columns) or ()
    return {
        "Cohort": listed([f"whose “{name}” is {in_words(each)}" for name, each in conditions]),
        "Columns": listed(sheet.holding.columns if sheet.holding else stated),
    }


def _outcome(sheet: Sheet) -> list[str]:
    named = sheet.study.outcome if sheet.study else None
    if sheet.holding and sheet.holding.label:
        return [f"The outcome to predict is “{sheet.holding.label}”."]
    outcome = f"The outcome to predict, “{named}”," if named else "The outcome to predict"
    if sheet.party in sheet.among(Audience.CLASS_PARTIES):
        return [f"{outcome} is in {sheet.party}'s table."]
    if sheet.party and sheet.party not in sheet.perhaps_among(Audience.CLASS_PARTIES):
        return [f"{outcome} is not in {sheet.party}'s table."]
    return [f"The outcome to predict is “{named}”."] if named else []


def _last_day(sheet: Sheet, policy: Policy) -> date | None:
    until = sheet.study.until if sheet.study else None
    return min(filter(None, [policy.expires, until]), default=None)


def _uses(sheet: Sheet, policy: Policy) -> list[str]:
    uses = list(dict.fromkeys(_use(job) for job in sheet.covered if job.uses_model))
    if not uses:
        return ["The analyst is allowed no use of a model."]
    if policy.release_models:
        when = f"Only once {sheet.party}'s steward releases a model can the analyst"
    else:
        when = "With no further sign-off on a model, the analyst can"
    sentences = [f"{when} {listed(uses)}."]
    if not sheet.covers(Purpose.PREDICT):
        return sentences
    study = sheet.study
    if policy.predict_training_ids and (study is None or study.allows.score_trained):
        sentences.append("Those whose records built it can be scored too.")
    if policy.predict_values and (study is None or study.allows.predict_values):
        sentences.append("Made-up details can be scored, which probes the model and real records.")
    return sentences


def _use(job: Job) -> str:
    """A use of a model, in words that follow "can"."""
    if job.purpose is Purpose.PREDICT:
        return "get the reasons for a prediction" if job.explain else "predict for named people"
    if job.purpose is Purpose.EVALUATE:
        return "test it on other records"
    if job.purpose is Purpose.IMPORTANCE:
        return "see how much each organisation adds to it"
    return "copy it whole"
