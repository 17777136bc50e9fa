"""The rules of a party's policy, one function for each. docs/reference/policy.md describes them.

A rule returns its refusal, or None if it allows the job. The lists at the end say when each rule
is applied. No rule relies on anything that the miner has checked.
"""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import cast

from ppdt_core.errors import RefusedError, together
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.model_versions import with_version
from ppdt_core.jobs.policy import Policy, refusal, rules_for, study_refusal
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Match, Partition, Protocol, under_floor
from ppdt_core.tables.table import Kind, column_key
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.oversight.study_approval import StudyApproval
from ppdt_party.site.dataset import Dataset, column_names
from ppdt_party.site.site import Site

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Case:
    """What a rule judges: one miner's job at one party."""

    site: Site
    job: Job
    miner: str
    piece: Piece | None = None  # of the model that the job uses, once it has been loaded

    @property
    def policy(self) -> Policy:
        return self.site.policy

    def refusal(self, rule: str, reason: str, fix: str | None = None) -> RefusedError:
        return refusal(self.site.name, rule, reason, fix)


def miner_is_listed(case: Case) -> RefusedError | None:
    unlisted = [
        case.refusal(rule, f"{case.miner} is not listed there")
        for rule in rules_for(case.job)
        if case.miner not in case.policy.miners(rule)
    ]
    return cast(RefusedError, together(unlisted)) if unlisted else None


def study_is_the_partys(case: Case) -> RefusedError | None:
    """Each party applies its own copy of the study, so all must mean the same one."""
    me, study = case.site.name, case.site.study
    if case.job.study == (study.digest() if study else ""):
        return None
    fix = (
        "Put `study` in the topology back as it was. Or run `ppdt-miner invite`, and ask "
        f"{me}'s steward to join with the new invitation."
    )
    if study is None:
        cause = f"{me} has not joined the topology's study."
    elif case.job.study:
        cause = f"{me} has joined another study than the topology's, or another version of it."
    else:
        cause = f"{me} takes part only in its study, and the topology has none."
    return RefusedError(cause, fix=fix, shareable=True)


def withdrawal_from_study(site: Site) -> RefusedError | None:
    if site.study and StudyApproval(site).is_withdrawn():
        fix = f"Only {site.name}'s steward can undo that."
        return RefusedError(f"{site.name} has withdrawn from the study.", fix=fix, shareable=True)
    return None


def study_allows_the_job(case: Case) -> RefusedError | None:
    """It binds even where the policy allows more. quotas.py applies the study's numbers."""
    me, study = case.site.name, case.site.study
    if study is None:
        return None
    if withdrawal := withdrawal_from_study(case.site):
        return withdrawal
    if study.until and datetime.now(UTC).date() > study.until:
        return study_refusal(me, "until", f"the study ended on {study.until}")
    return study_allows_the_kind(case)


def study_allows_the_kind(case: Case) -> RefusedError | None:
    me, study, job = case.site.name, case.site.study, case.job
    if study is None:
        return None
    asked = {
        "by_site": job.by_site or job.singles_out_trainers,
        "external_validation": job.is_external,
        "describe": job.kind.summarises_rows,
        "explain": job.explain,
        "export": job.kind.released_for == "export",
    }
    for setting, is_asked in asked.items():
        if is_asked and not getattr(study.allows, setting):
            return study_refusal(me, f"allows.{setting}", "it is false")
    return None


def partition_is_allowed(case: Case) -> RefusedError | None:
    if case.policy.partition in (None, case.job.partition):
        return None
    reason = f"it takes part only with {case.policy.partition} data"
    return case.refusal("partition", reason, "Check `partition` in the topology.")


def partial_records_are_allowed(case: Case) -> RefusedError | None:
    asked = case.job.unknown_as_missing and case.job.partition is Partition.VERTICAL
    if asked and case.site.has_table and case.policy.if_unknown == "skip":
        return case.refusal("if_unknown", "it scores only records that every party has")
    return None


def open_matching_is_allowed(case: Case) -> RefusedError | None:
    job = case.job
    if not (job.aligns_rows and job.opens_ids and case.policy.common_ids is Match.HIDDEN):
        return None
    reason, change = "no party may learn which IDs are common", "Use --match hidden"
    if job.training.protocol is Protocol.COMMUTATIVE:
        reason += ", and the protocol commutative cannot hide them"
        change = "Train with --protocol shares"
    fix = f"{change}, or ask {case.site.name}'s steward to set `common_ids: open` in party.yaml."
    return case.refusal("common_ids", reason, fix)


def policy_has_not_expired(case: Case) -> RefusedError | None:
    expires = case.policy.expires
    if expires and datetime.now(UTC).date() > expires:
        return case.refusal("expires", f"its policy ended on {expires}")
    return None


def party_has_not_withdrawn(case: Case) -> RefusedError | None:
    me, model = case.site.name, case.job.model
    if not (model and SignOff(case.site).is_withdrawn(model)):
        return None
    cause = f"{me} has withdrawn from the model {model}."
    fix = f"Only {me}'s steward can undo that."
    if loss := loss_of_model(case.site, case.job):
        cause, fix = f"{cause} {loss}", "Train a new model under another name."
    return RefusedError(cause, fix=fix, shareable=True)


def loss_of_model(site: Site, job: Job) -> str | None:
    """What to say if the job needs this holder's shares of the leaves, and it has none."""
    is_shared = job.uses_model and job.training.boost and job.partition is Partition.VERTICAL
    if is_shared and site.name in (site.holders or ()) and not site.models.has(job.model):
        return (
            f"{site.name} has no piece of {job.model}. It is one of the two holders, so the other "
            "parties' pieces cannot predict or be exported: the model is gone."
        )
    return None


def trained_ids_are_allowed(case: Case) -> bool:
    """Where nobody knows a leaf, a score says little about a record but its class.

    So only the parties with the class decide. Whoever knows the leaves can work a record's paths
    back from its score, and so with any other model every party decides.
    """
    piece = case.piece
    has_no_say = piece is not None and piece.has_shared_leaves and not piece.forest.has_label
    study_allows = case.site.study is None or case.site.study.allows.score_trained
    return has_no_say or (case.policy.predict_training_ids and study_allows)


def values_are_allowed(site: Site, miner: str) -> bool:
    """Whether the miner may send values with a record, to this party or to any other."""
    study_allows = site.study is None or site.study.allows.predict_values
    return miner in site.policy.predict_values and study_allows


def model_is_released(case: Case) -> RefusedError | None:
    if case.piece is None:
        return None
    me, model, use = case.site.name, case.job.model, case.job.kind.released_for
    signoff, identity, number = SignOff(case.site), case.piece.training_identity, case.piece.number
    if signoff.is_taken_back(model, identity):
        return RefusedError(
            f"{me} has taken back version {number} of {model}.",
            fix=f"Use another version. Only {me}'s steward can undo that.",
            shareable=True,
        )
    if not case.policy.release_models or use in signoff.allowed_uses(model, identity):
        return None
    which = f" --version {number}" if case.site.models.has_later_versions(model) else ""
    return case.refusal(
        "release_models",
        f"it has not released {with_version(model, number)} to {use}",
        f"{me}'s steward can run: ppdt-party release party.yaml {model} --{use}{which}",
    )


def protocol_is_listed(case: Case) -> RefusedError | None:
    job = case.job
    horizontal = job.partition is Partition.HORIZONTAL
    pools_values = job.kind.lists_values or job.kind.summarises_rows
    uses_protocol = job.kind.takes_training_options or (horizontal and pools_values)
    protocol = Protocol.SHARES if horizontal else job.training.protocol
    if uses_protocol and protocol not in case.policy.protocols:
        return case.refusal("protocols", f"{protocol} is not listed there")
    return None


def rounds_are_within_limit(case: Case) -> RefusedError | None:
    most = case.policy.max_boost
    if case.job.kind.takes_training_options and (case.job.training.boost or 0) > most:
        return case.refusal(
            "max_boost",
            f"it allows {most:,} rounds of boosting at most",
            f"Lower --boost, or ask {case.site.name}'s steward to raise that in party.yaml.",
        )
    return None


def columns_are_listed(case: Case, dataset: Dataset) -> RefusedError | None:
    unlisted = unlisted_columns(case.policy, dataset)
    if not unlisted:
        return None
    log.error("policy.columns does not list %r.", unlisted)
    return case.refusal(
        "columns",
        "its table has a column that is not listed there",
        f"{case.site.name}'s log names it. The steward can list it, or ignore it in table.columns.",
    )


def unlisted_columns(policy: Policy, dataset: Dataset) -> list[str]:
    if policy.columns == "all":
        return []
    allowed = set(map(column_key, policy.columns))
    return [name for name in column_names(dataset) if column_key(name) not in allowed]


def union_is_allowed(case: Case, dataset: Dataset) -> RefusedError | None:
    if case.policy.values == "declared" and _needs_union(case.job, dataset):
        return case.refusal(
            "values",
            "it does not disclose its values by union",
            "To train, declare the classes and every column's categories or cuts in the topology.",
        )
    return None


def _needs_union(job: Job, dataset: Dataset) -> bool:
    if job.kind.lists_values:
        return True
    if job.partition is Partition.VERTICAL:
        return False
    declared = set(map(column_key, [*job.declared.categories, *job.declared.cuts]))
    used = filter(job.training.uses_column, (each.name for each in dataset.features))
    undeclared = [name for name in used if column_key(name) not in declared]
    return bool(undeclared) or not job.declared.classes


def bins_are_within_limit(case: Case, dataset: Dataset) -> RefusedError | None:
    most = case.policy.max_bins
    if case.job.kind.takes_training_options and most and _most_bins(case.job, dataset) > most:
        return case.refusal(
            "max_bins",
            f"it allows a numeric column {most:,} bins or declared cuts at most",
            f"Use --max-bins {most}, and declare no more cuts than that.",
        )
    return None


def _most_bins(job: Job, dataset: Dataset) -> int:
    """The most bins, or declared cuts, that the job could give one of the numeric columns."""
    cuts = job.declared.cuts if job.partition is Partition.HORIZONTAL else {}
    declared = set(map(column_key, cuts))
    sizes = [len(each) for each in cuts.values()]
    for column in dataset.features:
        if column.kind != Kind.NOMINAL and column_key(column.name) not in declared:
            sizes.append(job.training.max_bins)
    return max(sizes, default=0)


def subtree_raising_is_allowed(case: Case) -> RefusedError | None:
    raises = under_floor(case.job.training, case.policy.min_branch).raises_subtrees
    if case.job.kind.takes_training_options and raises and not case.policy.subtree_raising:
        return case.refusal("subtree_raising", "it is off", "Use --pruning replace.")
    return None


def figures_by_site_are_allowed(case: Case) -> RefusedError | None:
    if case.job.by_site and not case.policy.by_site:
        reason = "it gives no figures of its own, and no model that lacks one site"
        return case.refusal("by_site", reason, "Leave --by-site out.")
    return None


def choice_of_sites_is_allowed(case: Case) -> RefusedError | None:
    if case.job.singles_out_trainers and not case.policy.by_site:
        fix = "Leave --by-site out, and with --site name all or none of the model's trainers."
        return case.refusal("by_site", "it gives no figures of its own", fix)
    return None


def external_validation_is_allowed(case: Case) -> RefusedError | None:
    """A trainer lends its model. A new site gives figures that can be told from the trainers'."""
    if not case.job.is_external or case.policy.external_validation:
        return None
    if case.site.name in case.job.new_sites:
        return case.refusal("external_validation", "it tests no model that it did not train")
    return case.refusal("external_validation", "it lends no model to a site that did not train it")


def gives_partners_their_gain(site: Site) -> bool:
    """Whether a vertical party without the class may learn the gain from its own columns."""
    return site.policy.partner_gain and (site.study is None or site.study.allows.partner_gain)


def leaves_out_unforeseen(case: Case) -> bool:
    """Whether the job leaves sites out in a way that the steward has not agreed to beforehand.

    A study's sheet says that sites may be left out, and who then computes. A party.yaml without a
    study names its holders and dealer on purpose, so it agrees only while they stay as they are.
    """
    site, job = case.site, case.job
    if not job.training.without_party:
        return False
    if site.study:
        return not site.study.allows.without_party
    return not case.policy.by_site or site.roles(job) != (site.holders, site.dealer)


def folds_hold_out_enough_rows(case: Case, dataset: Dataset) -> RefusedError | None:
    """A horizontal validation holds out each row of the training table once."""
    if case.job.kind.has_folds and case.job.partition is Partition.HORIZONTAL:
        least = case.policy.min_holdout
        if least > 1 and dataset.labelled_rows < least:
            return case.refusal("min_holdout", f"it has fewer than {least:,} held-out rows")
    return None


# These are applied when a run opens, and again before each of its steps.
AT_EVERY_STEP = (
    study_is_the_partys,
    study_allows_the_job,
    miner_is_listed,
    partition_is_allowed,
    partial_records_are_allowed,
    open_matching_is_allowed,
    choice_of_sites_is_allowed,
    external_validation_is_allowed,
    policy_has_not_expired,
    party_has_not_withdrawn,
    model_is_released,
)

# These are applied once to a job on the training table, even by a dealer that has no table.
ON_THE_OPTIONS = (protocol_is_listed, rounds_are_within_limit)

# These are applied once, by each owner, to a job that reads its table's columns. The first two
# need no look at the table.
ON_AN_OWNERS_OPTIONS = (subtree_raising_is_allowed, figures_by_site_are_allowed)
ON_THE_TABLE = (
    columns_are_listed,
    folds_hold_out_enough_rows,
)

# These compare what the miner declares with the table's columns, so a refusal would answer its
# guess at their names and types. They are applied only once the job has any approval that it needs.
ON_THE_DECLARATIONS = (union_is_allowed, bins_are_within_limit)
