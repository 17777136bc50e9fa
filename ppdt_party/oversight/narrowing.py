"""Whether a run may go on once the steward has changed the policy.

A run cannot take up a new policy, since the parties agreed on the old one's terms. So it finishes
under the old one if the new one would allow as much, and is refused its next step otherwise.
"""

from collections.abc import Iterator
from dataclasses import replace

from ppdt_core.errors import RefusedError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.policy import Policy, refusal
from ppdt_party.oversight import rules
from ppdt_party.site.site import Site


def objection_of(
    policy: Policy, site: Site, job: Job, miner: str, floor: int
) -> RefusedError | None:
    """`site` is as the run began, and `floor` is what the parties agreed.

    The run keeps the approval and the quotas that it began with.
    """
    case = rules.Case(replace(site, policy=policy), job, miner)
    found = [rule(case) for rule in rules.AT_EVERY_STEP]
    if not job.uses_model:
        found += [rule(case) for rule in rules.ON_THE_OPTIONS]
        if job.kind.reads_columns and (dataset := site.tables.training()):
            on_dataset = (*rules.ON_THE_TABLE, *rules.ON_THE_DECLARATIONS)
            found += [rule(case, dataset) for rule in on_dataset]
    stricter = list(_stricter_rules(site.policy, policy, job, floor)) if site.has_table else []
    stricter += [
        rule
        for rule in job.kind.record_rules
        if miner in site.policy.miners(rule) and miner not in policy.miners(rule)
    ]
    reason = "its steward has made that rule stricter since the run began"
    found += [refusal(site.name, rule, reason, "Start a new run.") for rule in stricter]
    return next(filter(None, found), None)


def _stricter_rules(old: Policy, new: Policy, job: Job, floor: int) -> Iterator[str]:
    """The rules that shape this job's protocol, where the others only allow or refuse the job."""
    evaluates, predicts = job.purpose is Purpose.EVALUATE, job.purpose is Purpose.PREDICT
    if new.min_branch > max(floor, old.min_branch) and (evaluates or not job.uses_model):
        yield "min_branch"
    if new.min_bin_size > old.min_bin_size and job.grows_trees:
        yield "min_bin_size"
    if new.min_overlap > old.min_overlap and (job.aligns_rows or job.kind.counts_common_ids):
        yield "min_overlap"
    if new.min_holdout > old.min_holdout and (
        evaluates or (job.kind.has_folds and job.aligns_rows)
    ):
        yield "min_holdout"
    if old.by_site and not new.by_site and evaluates and not job.aligns_rows:
        yield "by_site"  # The site may have offered to be scored alone.
    if new.release_models and not old.release_models and job.uses_model:
        yield "release_models"
    if old.predict_training_ids and not new.predict_training_ids and (evaluates or predicts):
        yield "predict_training_ids"
    # A prediction is charged batch by batch, for as long as the miner keeps its run open.
    if predicts and _most_predicted(new) < _most_predicted(old):
        yield "max_predicted_rows"


def _most_predicted(policy: Policy) -> float:
    return float("inf") if policy.max_predicted_rows == "unlimited" else policy.max_predicted_rows
