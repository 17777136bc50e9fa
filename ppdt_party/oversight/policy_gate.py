"""Where a party's policy refuses a job. It relies on nothing that the miner has checked."""

import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

from ppdt_core.errors import RefusedError
from ppdt_core.jobs.job import Job, Purpose
from ppdt_core.jobs.policy import Policy, refusal, rules_for
from ppdt_core.learning.options import Match, Partition, Protocol, under_floor
from ppdt_core.model.stored import Piece
from ppdt_core.tables.table import IdFormat, Kind, column_key
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.signoff import SignOff, Use
from ppdt_party.site.dataset import Dataset, column_names
from ppdt_party.site.models import TrainingIds
from ppdt_party.site.repeats import repeats
from ppdt_party.site.site import Site

log = logging.getLogger(__name__)

_TRAININGS = (Purpose.TRAIN, Purpose.VALIDATE, Purpose.CHECK)


def unlisted_columns(policy: Policy, dataset: Dataset) -> list[str]:
    names = column_names(dataset)
    allowed = set(map(column_key, names if policy.columns == "all" else policy.columns))
    return [name for name in names if column_key(name) not in allowed]


class Gate:
    def __init__(self, site: Site, job: Job, miner: str) -> None:
        self._site, self._policy, self._job, self._miner = site, site.policy, job, miner
        self.quotas = Quotas(site)
        self._piece: Piece | None = None
        self._trained_ids: TrainingIds | None = None

    def admit(self) -> None:
        """The rules that need no table: who may ask, until when, and for which model."""
        job, policy = self._job, self._policy
        for rule in rules_for(job):
            if self._miner not in policy.miners(rule):
                raise self._refusal(rule, f"{self._miner} is not listed there")
        if policy.partition not in (None, job.partition):
            reason = f"it takes part only with {policy.partition} data"
            raise self._refusal("partition", reason, "Check `partition` in the topology.")
        partial = job.unknown_as_missing and job.partition is Partition.VERTICAL
        if partial and self._site.has_table and policy.if_unknown == "skip":
            raise self._refusal("if_unknown", "it scores only records that every party has")
        if job.partition is Partition.VERTICAL and job.purpose in (*_TRAININGS, Purpose.EVALUATE):
            self._admit_matching()
        if policy.expires and datetime.now(UTC).date() > policy.expires:
            raise self._refusal("expires", f"its policy ended on {policy.expires}")
        me, signoff = self._site.name, SignOff(self._site)
        if job.model and signoff.is_withdrawn(job.model):
            raise RefusedError(
                f"{me} has withdrawn from the model {job.model}.",
                fix=f"Only {me}'s steward can undo that.",
                shareable=True,
            )
        use: Use = "export" if job.purpose is Purpose.EXPORT else "predict"
        if (
            self._piece
            and policy.release_models
            and use not in signoff.released(job.model, self._piece)
        ):
            raise self._refusal(
                "release_models",
                f"it has not released {job.model} to {use}",
                f"{me}'s steward can run: ppdt-party release party.yaml {job.model} --{use}",
            )

    def _admit_matching(self) -> None:
        job, policy = self._job, self._policy
        if job.opens_ids and policy.common_ids is Match.HIDDEN:
            reason = "no party may learn which IDs are common"
            raise self._refusal("common_ids", reason, "Add --match hidden.")
        # The holders then see held-out rows, as they otherwise do only in a validation.
        anonymous = job.hides_ids and job.purpose is Purpose.EVALUATE
        if anonymous and policy.common_ids is Match.OPEN and self._miner not in policy.validators:
            reason = (
                f"evaluating with --match hidden needs {self._miner} there, or common_ids: hidden"
            )
            raise self._refusal("validate", reason)

    def admit_model(self, piece: Piece) -> None:
        """From here on the run is judged by this piece, whatever replaces it on disk."""
        self._piece, purpose = piece, self._job.purpose
        self.admit()
        strict = purpose is Purpose.PREDICT and not self._policy.predict_training_ids
        if strict or purpose is Purpose.EVALUATE:
            self._trained_ids = self._site.models.trained_ids(self._job.model, piece)

    def objections(
        self, dataset: Dataset | None, *, resuming: bool = False, approval: bool = True
    ) -> Iterator[RefusedError]:
        """Every other rule that forbids a job on the training table."""
        job, policy = self._job, self._policy
        trains = job.purpose in _TRAININGS
        horizontal = job.partition is Partition.HORIZONTAL
        protocol = Protocol.SHARES if horizontal else job.training.protocol
        if (
            trains or (horizontal and job.purpose is Purpose.UNION)
        ) and protocol not in policy.protocols:
            yield self._refusal("protocols", f"{protocol} is not listed there")
        if trains and (job.training.boost or 0) > policy.max_boost:
            reason = f"it allows {policy.max_boost:,} rounds of boosting at most"
            fix = f"Lower --boost, or ask {self._site.name}'s steward to raise that in party.yaml."
            yield self._refusal("max_boost", reason, fix)
        if dataset:
            yield from self._about_table(dataset, trains=trains)
            # The number of sites is not known yet.
            runs = (2 if job.by_site else job.folds) if job.purpose is Purpose.VALIDATE else 1
            if not resuming and (objection := self.quotas.objection("runs", runs)):
                yield objection
        if approval and trains and policy.approve_jobs and not resuming:
            yield from self._about_approval(dataset)

    def file_for_approval(self, dataset: Dataset | None) -> None:
        """Keep a training that needs approval for the steward to see."""
        job = self._job
        if self._policy.approve_jobs and job.can_be_approved:
            SignOff(self._site).file(job, self._miner, dataset)

    def charge_run(self, dataset: Dataset | None, runs: int = 1) -> None:
        """Use up some of the table's runs, and a training's or a validation's approval."""
        job, signoff = self._job, SignOff(self._site)

        def use_approval() -> None:
            needed = self._policy.approve_jobs and job.grows_trees
            if needed and not signoff.use_up(job, self._miner, dataset):
                raise self._unapproved()

        self.quotas.charge("runs", runs, use_approval)

    def record_check(self, form: IdFormat | None) -> Callable[[Sequence[str]], bool]:
        """It says whether the model was trained on any of some IDs, unless that is refused."""
        fix = "Ask only about records that were not in training."
        trained_on = self._finder(form)
        return lambda ids: self._unless_strict(trained_on(ids), fix)

    def allow_held_out(self, held: Dataset) -> bool:
        """As `record_check`, for a horizontal party's own rows, which may have no IDs."""
        me = self._site.name
        for objection in self._about_held_out(held):
            raise objection
        has_ids = bool(held.outline.ids)
        if has_ids and not any(map(self._finder(held.id_format), held.id_batches())):
            return False
        dataset = self._site.tables.training()
        # Two files may each number their rows from 1. That is worth a warning, but no refusal.
        repeated = dataset is None or repeats(held, dataset)
        fix = f"{me}'s steward must keep holdout_table to other rows."
        return self._unless_strict(repeated, fix) or has_ids

    def allow_evaluation(self, fewest_records: int) -> None:
        """Charges nothing. `fewest_records` is the least that it could cost in predicted rows."""
        objection = self.quotas.objection("evaluations", 1)
        if fewest_records:
            objection = objection or self.quotas.objection("predicted_rows", fewest_records)
        if objection:
            raise objection

    def _finder(self, form: IdFormat | None) -> Callable[[Sequence[str]], bool]:
        if self._trained_ids is None:
            return lambda _: False
        return self._trained_ids.finder(form, self._site.tables.training)

    def _unless_strict(self, trained_on: bool, fix: str) -> bool:
        if trained_on and not self._policy.predict_training_ids:
            reason = "the model was trained on some of these records"
            raise self._refusal("predict_training_ids", reason, fix)
        return trained_on

    def _about_table(self, dataset: Dataset, *, trains: bool) -> Iterator[RefusedError]:
        job, policy, me = self._job, self._policy, self._site.name
        if job.purpose is Purpose.OVERLAP:
            return
        if unlisted := unlisted_columns(policy, dataset):
            log.error("policy.columns does not list %r.", unlisted)
            yield self._refusal(
                "columns",
                "its table has a column that is not listed there",
                f"{me}'s log names it. The steward can list it, or ignore it in table.columns.",
            )
        if policy.values == "declared" and (not trains or self._needs_union(dataset)):
            yield self._refusal(
                "values",
                "it does not disclose its values by union",
                "To train, declare the classes and every column's categories or cuts in the "
                "topology.",
            )
        if trains and policy.max_bins and self._most_bins(dataset) > policy.max_bins:
            yield self._refusal(
                "max_bins",
                f"it allows a numeric column {policy.max_bins:,} bins or declared cuts at most",
                f"Use --max-bins {policy.max_bins}, and declare no more cuts than that.",
            )
        raises = under_floor(job.training, policy.min_branch).raises_subtrees
        if trains and raises and not policy.subtree_raising:
            yield self._refusal("subtree_raising", "it is off", "Use --pruning replace.")
        if job.by_site and not policy.by_site:
            reason = "it gives no figures of its own, and no model that lacks one site"
            yield self._refusal("by_site", reason, "Leave --by-site out.")
        if job.purpose is Purpose.VALIDATE and job.partition is Partition.HORIZONTAL:
            yield from self._about_held_out(dataset)  # each row is, once

    def _about_held_out(self, held: Dataset) -> Iterator[RefusedError]:
        least = self._policy.min_holdout
        if least > 1 and held.labelled_rows < least:
            yield self._refusal("min_holdout", f"it has fewer than {least:,} held-out rows")

    def _most_bins(self, dataset: Dataset) -> int:
        job, horizontal = self._job, self._job.partition is Partition.HORIZONTAL
        declared = job.declared.cuts if horizontal else {}
        keys = set(map(column_key, declared))
        left = any(
            c.kind != Kind.NOMINAL and column_key(c.name) not in keys for c in dataset.features
        )
        return max([job.training.max_bins * left, *map(len, declared.values())])

    def _needs_union(self, dataset: Dataset) -> bool:
        declared = self._job.declared
        keys = set(map(column_key, [*declared.categories, *declared.cuts]))
        complete = declared.classes and all(column_key(c.name) in keys for c in dataset.features)
        return self._job.partition is Partition.HORIZONTAL and not complete

    def _about_approval(self, dataset: Dataset | None) -> Iterator[RefusedError]:
        job = self._job
        if not job.can_be_approved:
            fix = "Add --model NAME, which files the job for its steward."
            yield self._refusal("approve_jobs", "each job needs its approval", fix)
        elif not SignOff(self._site).is_approved(job, self._miner, dataset):
            yield self._unapproved()

    def _unapproved(self) -> RefusedError:
        fix = f"{self._site.name}'s steward can now read it with `ppdt-party plan`, and approve it."
        return self._refusal("approve_jobs", "it has not approved this exact job", fix)

    def _refusal(self, rule: str, reason: str, fix: str | None = None) -> RefusedError:
        return refusal(self._site.name, rule, reason, fix)
