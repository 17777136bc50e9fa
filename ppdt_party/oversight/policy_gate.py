"""Applies a party's policy to one job: the rules in rules.py, the quotas and the approval."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import AwaitingApprovalError, RefusedError, raise_all
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Counted
from ppdt_core.jobs.stored import Piece
from ppdt_core.tables.keys import Key
from ppdt_core.tables.people import people
from ppdt_core.tables.table import Table
from ppdt_party.oversight import rules
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.near_repeats import History, NearRepeat
from ppdt_party.oversight.quotas import Quotas, charging
from ppdt_party.oversight.roster import Roster
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.oversight.study_approval import Standing, StudyApproval
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.models import Finder, TrainingIds
from ppdt_party.site.repeats import ids_of_people, repeats
from ppdt_party.site.site import Site

log = logging.getLogger(__name__)

_FEWEST_SITES = 2


def _finds_none(ids: Sequence[str]) -> NDArray[np.bool_]:
    return np.zeros(len(ids), np.bool_)


class Gate:
    def __init__(self, site: Site, job: Job, miner: str, ledger: Ledger | None = None) -> None:
        """Only a gate that files or charges a job needs the `ledger`."""
        self._ledger = ledger
        self._site = site
        self._job = job
        self._miner = miner
        self._case = rules.Case(site, job, miner)
        self._quotas = Quotas(site)
        self._signoff = SignOff(site)
        self._history = History(site, job)
        self._trained_ids: TrainingIds | None = None
        self._is_approved_repeat = False
        self._is_admitted = False

    # The rules.

    def admit(self) -> None:
        """Apply the rules that need no table: who may ask, until when, and for which model."""
        raise_all(self.standing_objections())
        self._is_admitted = True

    def standing_objections(self, *, approval: bool = True) -> list[RefusedError]:
        """Every rule by which `admit` would refuse the job, or else the study's lack of approval.

        A study's approval is needed to begin a run. If the steward then approves another
        party.yaml, that run goes on under the one that it began with.
        """
        found = [rule(self._case) for rule in rules.AT_EVERY_STEP]
        if approval and not (self._is_admitted or any(found)):
            found.append(self.study_objection(of_table=False))
        return list(filter(None, found))

    def admit_model(self, piece: Piece) -> None:
        """From here on the run is judged by this piece, whatever replaces it on disk."""
        self._case = replace(self._case, piece=piece)
        self.admit()

    def objections(
        self, dataset: Dataset | None, *, resuming: bool = False, approval: bool = True
    ) -> Iterator[RefusedError]:
        """Every further reason to refuse a job on the training table.

        A job that is `resuming` has already been approved and charged.
        """
        yield from self.objections_to_options(resuming=resuming)
        if approval and (unapproved := self.study_objection()):
            # The other rules would tell the miner about a table that nobody has approved.
            yield unapproved
            return
        if dataset and self._job.kind.reads_columns:
            yield from filter(None, [rule(self._case, dataset) for rule in rules.ON_THE_TABLE])
        if approval and not resuming and (refusal := self._lack_of_approval(dataset)):
            yield refusal
        elif dataset and self._job.kind.reads_columns:
            yield from filter(
                None, [rule(self._case, dataset) for rule in rules.ON_THE_DECLARATIONS]
            )

    def objections_to_options(self, *, resuming: bool = False) -> list[RefusedError]:
        """Those of the `objections` that need no look at the table."""
        found = [rule(self._case) for rule in rules.ON_THE_OPTIONS]
        if self._site.has_table and self._job.kind.reads_columns:
            found += [rule(self._case) for rule in rules.ON_AN_OWNERS_OPTIONS]
        if not resuming and self.lists_miner:
            found.append(self._quotas.objection("runs", self._fewest_runs()))
        return list(filter(None, found))

    def objections_to_whole_table(self, dataset: Dataset) -> list[RefusedError]:
        """At a site that evaluates a model which it did not train, on its training table."""
        objection = self.study_objection() or rules.columns_are_listed(self._case, dataset)
        return [objection] if objection else []

    @property
    def gives_own_figures(self) -> bool:
        study = self._site.study
        return self._site.policy.by_site and (study is None or study.allows.by_site)

    @property
    def lists_miner(self) -> bool:
        return rules.miner_is_listed(self._case) is None

    @property
    def may_probe_links(self) -> bool:
        """An invitation's addresses are the miner's choice, so none is dialled before approval."""
        site = self._site
        is_agreed = site.study is None or StudyApproval(site).standing(of_table=False).allows_jobs
        return self.lists_miner and is_agreed

    # Quotas. `quota` is by default the one that the job's kind declares.

    def require_quota(self, amount: int, quota: Counted | None = None) -> None:
        """Refuse unless this much is left. Nothing is charged."""
        if objection := self._quotas.objection(quota or self._own_quota(), amount):
            raise objection

    def charge(self, amount: int, quota: Counted | None = None) -> None:
        self._quotas.charge(quota or self._own_quota(), amount)

    def require_run(self, dataset: Dataset | None, runs: int) -> None:
        """Stop unless so many runs are left, and any approval is still there. Nothing is used."""
        self.require_quota(runs)
        self.file_for_approval(dataset)
        if unapproved := self._lack_of_approval(dataset):
            raise unapproved

    def may_fail_for_free(self) -> bool:
        """Whether a job may stop, before it is charged, on a value that it does not declare.

        That answers the miner's guess at the values. It can guess only once for each approval, and
        where nothing needs approval it gets a few tries and no more.
        """
        is_seen = self._site.study is not None or self._needs_own_approval()
        return is_seen or self._quotas.take_free_try()

    def charge_run(self, dataset: Dataset | None, runs: int = 1) -> None:
        """Charge a job on these rows, remember them, and use up its approval if it needs one."""

        def use_approval() -> None:
            repeat = self._history.repeat_of_rows(dataset)
            if repeat and self._study_covers(repeat):
                self._let_through(repeat)
                repeat = None
            if repeat or self._needs_own_approval():
                self._use_approval(dataset, repeat)
            self._history.remember_rows(dataset)

        self._quotas.charge(self._own_quota(), runs, use_approval)

    def _own_quota(self) -> Counted:
        quota = self._job.kind.quota
        assert quota, "a script charges for a kind of job that is declared to be free"
        return quota

    def _fewest_runs(self) -> int:
        if self._job.kind.summarises_rows:  # Only the parties together know whether it is free.
            return 0
        if not self._job.kind.has_folds:
            return 1
        # The number of sites with a table is not known until the parties have agreed.
        return _FEWEST_SITES if self._job.by_site else self._job.folds

    # Approval. A study needs it once. A job needs its own if it goes beyond the study or is a near
    # repeat, and without a study a policy can demand that of every job.

    def study_objection(self, *, of_table: bool = True) -> AwaitingApprovalError | None:
        """The miner hears the same whether the study was never approved, or something changed."""
        if self._site.study is None:
            return None
        standing = StudyApproval(self._site).standing(of_table=of_table)
        if standing.allows_jobs:
            return None
        level = logging.INFO if standing is Standing.WAITING else logging.WARNING
        log.log(level, "The study %s. For its sheet and code: ppdt-party plan party.yaml", standing)
        me = self._site.name
        return AwaitingApprovalError(
            f"{me} is waiting for its steward to approve the study.",
            fix=f"{me}'s steward can read it with `ppdt-party plan`, and approve it.",
            shareable=True,
        )

    def file_for_approval(self, dataset: Dataset | None) -> None:
        """Keep a job that needs approval for the steward to see."""
        repeat = self.repeat_to_approve(dataset)
        if (repeat or self._needs_own_approval()) and not self._lacks_name():
            self._file(dataset, repeat)

    def admit_held_out(self, held_out: Dataset) -> None:
        """Refuse an evaluation that is a near repeat, unless the steward has approved it."""
        self.file_for_approval(held_out)
        if refusal := self._lack_of_approval(held_out):
            raise refusal

    def admit_common_rows(self, roster: Roster, common_rows: int) -> None:
        """Refuse if the number has moved by only a few, unless the steward has approved that.

        A steward who has approved this run for a change in its own rows is not asked again.
        """
        job, identity = self._job, roster.identity
        may_be_resumed = job.resume and job.kind.stores_model
        if may_be_resumed and (checkpoint := self._site.checkpoints.find_intact(job.model)):
            identity = checkpoint.identity or identity
        with charging:
            repeat = self._history.repeat_of_overlap(roster.owners, common_rows, identity)
            if repeat and not self._is_approved_repeat:
                dataset = None if job.uses_model else self._site.tables.training()
                self._file(dataset, repeat)
                then = " Then add --resume, which is free." if job.kind.stores_model else ""
                self._use_approval(dataset, repeat, then)
            self._history.remember_overlap(roster.owners, common_rows, identity)

    def repeat_to_approve(self, dataset: Dataset | None) -> NearRepeat | None:
        """A near repeat that the study's approval covers needs no approval of its own."""
        repeat = self._history.repeat_of_rows(dataset)
        return None if repeat and self._study_covers(repeat) else repeat

    def _study_covers(self, repeat: NearRepeat) -> bool:
        """A study is approved on its training table, so never for held-out rows."""
        site = self._site
        is_of_study = site.study is not None and self._job.uses_training_table_of(site.name)
        return is_of_study and StudyApproval(site).covers(repeat)

    def _needs_own_approval(self) -> bool:
        return self._job.kind.approved_as is not None and self._grounds() is not None

    def _grounds(self) -> str | None:
        """Why a training would need its own approval, near repeats aside.

        The policy bounds the options of a study's jobs, so those need no comparing here.
        """
        site = self._site
        if site.study is None and site.policy.approve_jobs:
            return "under policy.approve_jobs"
        if site.study and self._job.declared != site.declared:
            return "since its declared values are not the study's"
        if rules.leaves_out_unforeseen(self._case):
            return "under study.allows.without_party" if site.study else "under policy.by_site"
        return None

    def _lacks_name(self) -> bool:
        return self._job.kind.approved_as is not None and not self._job.can_be_approved

    def _file(self, dataset: Dataset | None, repeat: NearRepeat | None) -> None:
        code, filed = self._signoff.file(self._job, self._miner, dataset, repeat)
        if repeat and not filed.approved:
            self._record(f"Held as a near repeat, under the code {code}. {repeat.reason}")

    def _use_approval(
        self, dataset: Dataset | None, repeat: NearRepeat | None, then: str = ""
    ) -> None:
        if not self._signoff.use_up(self._job, self._miner, dataset, repeat):
            raise self._unapproved(then)
        if repeat:
            self._let_through(repeat)

    def _let_through(self, repeat: NearRepeat) -> None:
        self._is_approved_repeat = True
        self._record(f"Let through as a near repeat that was approved. {repeat.reason}")

    def _record(self, detail: str) -> None:
        assert self._ledger, "this gate was made only to judge"
        self._ledger.append("repeat", run=self._job.run, model=self._job.model, detail=detail)

    def _lack_of_approval(self, dataset: Dataset | None) -> RefusedError | None:
        repeat = self.repeat_to_approve(dataset)
        if not (repeat or self._needs_own_approval()):
            return None
        if self._lacks_name():
            return AwaitingApprovalError(
                f"{self._site.name}'s steward must approve this job, {self._why_it_waits()}.",
                fix="Add --model NAME, which files the job for its steward.",
                shareable=True,
            )
        if not self._signoff.is_approved(self._job, self._miner, dataset, repeat):
            return self._unapproved()
        return None

    def _unapproved(self, then: str = "") -> RefusedError:
        """It never says what differs, and under `approve_jobs` not even that anything does."""
        me = self._site.name
        return AwaitingApprovalError(
            f"{me} has filed the job for its steward's approval, {self._why_it_waits()}.",
            fix=f"{me}'s steward can now read it with `ppdt-party plan`, and approve it.{then}",
            shareable=True,
        )

    def _why_it_waits(self) -> str:
        return (self._needs_own_approval() and self._grounds()) or "under policy.min_branch"

    # Records that the model was trained on.

    @property
    def allows_trained_ids(self) -> bool:
        return rules.trained_ids_are_allowed(self._case)

    def load_trained_ids(self, piece: Piece) -> None:
        """Until this is called, the checks below find no record that was trained on."""
        self._trained_ids = self._site.models.trained_ids(self._job.model, piece)

    def refused_records(self, key: Key) -> Finder:
        """A function that finds the IDs which the policy forbids predicting."""
        return _finds_none if self.allows_trained_ids else self._trained(key)

    def record_check(self, key: Key) -> Callable[[Sequence[str]], bool]:
        """A function that says whether the model was trained on any of some IDs.

        If it was, and the policy forbids predicting such records, the function refuses instead.
        """
        was_trained_on = self._finder(key)

        def check(ids: Sequence[str]) -> bool:
            found = was_trained_on(ids)
            if found:
                self._require_trained_ids_allowed(
                    "Ask only about records that were not in training."
                )
            return found

        return check

    def check_people(self, held_out: Table, rows: NDArray[np.intp] | None = None) -> bool:
        """As `record_check`, for any row of the people whom the `group` of these `rows` names.

        A model keeps only the IDs of its rows, so their groups are those of today's table.
        """
        training = self._site.tables.training() if held_out.groups else None
        if not (training and training.outline.groups):
            return False
        names = people(held_out)
        ids = ids_of_people(names if rows is None else (names[row] for row in rows), training)
        found = bool(ids)
        if found and training.outline.ids:
            found = self._finder(Key.of(training.outline))(ids)
        if found:
            self._require_trained_ids_allowed(
                f"{self._site.name}'s steward must keep holdout_table to other people."
            )
        return found

    def allow_held_out(self, held_out: Dataset) -> bool:
        """Check a horizontal party's held-out rows. Returns whether any seem to be trained on."""
        if held_out.outline.groups and any(map(self.check_people, held_out.naming_batches())):
            return True
        has_ids = bool(held_out.outline.ids)
        if has_ids and not any(map(self._finder(Key.of(held_out.outline)), held_out.id_batches())):
            return False
        dataset = self._site.tables.training()
        if dataset is None or repeats(held_out, dataset):
            fix = f"{self._site.name}'s steward must keep holdout_table to other rows."
            self._require_trained_ids_allowed(fix)
            return True
        # Two files may each number their rows from 1. That is worth a warning, but no refusal.
        return has_ids

    def _finder(self, key: Key) -> Callable[[Sequence[str]], bool]:
        were_trained_on = self._trained(key)
        return lambda ids: bool(were_trained_on(ids).any())

    def _trained(self, key: Key) -> Finder:
        if self._trained_ids is None:
            return _finds_none
        return self._trained_ids.finder(key, self._site.key, self._site.tables.training)

    def _require_trained_ids_allowed(self, fix: str) -> None:
        if not self.allows_trained_ids:
            reason = "the model was trained on some of these records"
            raise self._case.refusal("predict_training_ids", reason, fix)
