"""The steward's decisions. They are files, so they bind a running daemon at once.

A job's own approval is good for one run and its resumptions. It covers one miner, model name, set
of options and declared values, with this party's table, roles, trusted certificates and policy as
they stand. A change to any of them, other than to a quota, voids the approval. A rule or option
that a later release adds counts only once it differs from its default, so that upgrading voids
nothing.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from typing import Annotated, get_args

from cryptography import x509
from pydantic import BeforeValidator, Field, model_validator

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Use
from ppdt_core.jobs.migrations import with_match_stated
from ppdt_core.learning.options import BOOSTING_BINS, ONE_TREE_BINS, with_changes
from ppdt_core.net.invited import public_key
from ppdt_core.settings import Settings, readable_up_to
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.near_repeats import NearRepeat
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site

CODE_DIGITS = 12
_MOST_PENDING = 50


class FiledJob(Settings):
    """A job that needs approval. It is stored under the digest of all that it depends on."""

    version: Annotated[int, readable_up_to(2)] = 2
    job: Annotated[Job, BeforeValidator(with_match_stated)]
    miner: str
    repeat: NearRepeat | None = None
    approved: bool = False


class VersionStatus(Settings):
    scope: str = ""  # a digest of the study that it was released in, and its members
    released: tuple[Use, ...] = ()
    taken_back: bool = False


class ModelStatus(Settings):
    """A release covers one version. A withdrawal covers any model of that name."""

    version: Annotated[int, readable_up_to(3)] = 3
    trainings: dict[str, VersionStatus] = Field(default_factory=dict)  # by `training_identity`
    withdrawn: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_one_release(cls, content: object) -> object:
        """Before version 3, the record had the release of only one training."""
        if not isinstance(content, dict) or "run" not in content:
            return content
        rest = dict(content)
        identity = rest.pop("run")
        release = {key: rest.pop(key) for key in ("scope", "released") if key in rest}
        return rest | {"trainings": {str(identity): release} if identity else {}}


class SignOff:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._filed_jobs = site.records(FiledJob, "request")
        self._statuses = site.records(ModelStatus, "standing")

    def file(
        self, job: Job, miner: str, dataset: Dataset | None, repeat: NearRepeat | None = None
    ) -> tuple[str, FiledJob]:
        """Keep the job for the steward to see, unless it is there. Returns its code and record."""
        digest = self._filed_under(job, miner, dataset, repeat)
        if (filed := self._filed_jobs.find_intact(digest)) is None:
            purpose = job.kind.approved_as or job.purpose
            job = job.model_copy(update={"purpose": purpose})
            filed = FiledJob(job=job, miner=miner, repeat=repeat)
            self._filed_jobs.save(digest, filed)
            pending = [name for name, each in self._all().items() if not each.approved]
            for name in pending[:-_MOST_PENDING]:
                self._filed_jobs.delete(name)
        return digest[:CODE_DIGITS], filed

    def pending(self, dataset: Dataset | None) -> dict[str, FiledJob]:
        """The waiting jobs by code, but for those voided by a change of table or configuration."""
        return {
            name[:CODE_DIGITS]: each
            for name, each in self._all().items()
            if not each.approved
            and name == self._digest(each.job, each.miner, dataset, each.repeat)
        }

    def approve(self, ledger: Ledger, code: str, dataset: Dataset | None) -> FiledJob:
        if (filed := self.pending(dataset).get(code)) is None:
            raise ConfigError(
                f"No job with the code {code!r} is waiting for approval.",
                fix="Run `ppdt-party plan` for the codes. A change to the table or to party.yaml "
                "voids them.",
            )
        job, miner = filed.job, filed.miner
        detail = f"job {code} of {miner}" + (", though it is a near repeat" if filed.repeat else "")
        ledger.append("approved", model=job.model, detail=detail)
        approved = filed.model_copy(update={"approved": True})
        self._filed_jobs.save(self._digest(job, miner, dataset, filed.repeat), approved)
        return filed

    def drop_repeats(self, is_covered: Callable[[NearRepeat], bool]) -> None:
        """Forget the jobs on the training table that wait for what has been approved otherwise."""
        for name, each in self._all().items():
            is_on_table = each.job.uses_training_table_of(self._site.name)
            if each.repeat and is_on_table and is_covered(each.repeat):
                self._filed_jobs.delete(name)

    def is_approved(
        self, job: Job, miner: str, dataset: Dataset | None, repeat: NearRepeat | None = None
    ) -> bool:
        return self._approval(job, miner, dataset, repeat) is not None

    def use_up(
        self, job: Job, miner: str, dataset: Dataset | None, repeat: NearRepeat | None = None
    ) -> bool:
        """Whether the job was approved. An approval is good for one run."""
        if approval := self._approval(job, miner, dataset, repeat):
            self._filed_jobs.delete(approval)
        return approval is not None

    def is_withdrawn(self, model: str) -> bool:
        return bool((stored := self._statuses.find(model)) and stored.withdrawn)

    def is_taken_back(self, model: str, identity: str) -> bool:
        return self._status_of(model, identity).taken_back

    def released(self, model: str, identity: str) -> tuple[Use, ...]:
        status = self._status_of(model, identity)
        return status.released if status.released and status.scope == self._scope() else ()

    def lapsed_releases(self) -> Iterator[tuple[str, int, tuple[Use, ...]]]:
        """Each model, version and uses that were released in another study or among others."""
        for model in self._statuses.names():
            stored = self._statuses.find_intact(model) or ModelStatus()
            for each in self._site.models.finished(model):
                status = stored.trainings.get(each.identity)
                if status and status.released and status.scope != self._scope():
                    yield model, each.number, status.released

    def allowed_uses(self, model: str, identity: str) -> tuple[Use, ...]:
        """What the steward's decisions allow of the version with this `training_identity`."""
        if self.is_withdrawn(model) or self.is_taken_back(model, identity):
            return ()
        if not self._site.policy.release_models:
            return get_args(Use)
        released = self.released(model, identity)
        implied: tuple[Use, ...] = ("evaluate",) if "predict" in released else ()
        return tuple(dict.fromkeys([*released, *implied]))

    def release(self, ledger: Ledger, model: str, uses: set[Use], number: int | None = None) -> int:
        """Returns the version's number, by default the newest. It also ends a withdrawal."""
        piece = self._site.models.load(model, number)
        identity = piece.training_identity
        if number is None and self.is_taken_back(model, identity):
            raise ConfigError(
                f"Nothing was released, since this party has taken back version {piece.number} "
                f"of {model}, which is its newest.",
                fix="Add --version N to release an earlier version, or that one after all. "
                "`ppdt-party versions` lists them.",
            )
        released = tuple(sorted({*self.released(model, identity), *uses}))
        detail = f"version {piece.number} to {' and '.join(released)}"
        ledger.append("released", model=model, detail=detail)
        status = VersionStatus(scope=self._scope(), released=released)
        self._set(model, {identity: status}, withdrawn=False)
        return piece.number

    def take_back(self, ledger: Ledger, model: str, number: int, *, delete: bool) -> None:
        """It binds even without `release_models`, and stops a run that has that version open."""
        models = self._site.models
        identities = [each.identity for each in models.headings(model) if each.number == number]
        try:
            models.load(model, number)  # a wrong number must not pass for a withdrawal
        except DataError:
            if not (delete and number < models.next_number(model)):
                raise
        self._set(model, dict.fromkeys(identities, VersionStatus(taken_back=True)))
        if delete:
            models.delete(model, number)
        detail = f"version {number}, whose piece is {'deleted' if delete else 'kept'}"
        ledger.append("took back", model=model, detail=detail)

    def undo_taking_back(self, ledger: Ledger, model: str, number: int) -> None:
        identity = self._site.models.load(model, number).training_identity
        if not self.is_taken_back(model, identity):
            raise ConfigError(
                f"This party has not taken back version {number} of {model}.",
                fix="`ppdt-party versions` lists them.",
            )
        ledger.append("rejoined", model=model, detail=f"version {number} is no longer taken back")
        self._set(model, {identity: VersionStatus()})

    def withdraw(self, ledger: Ledger, model: str, *, delete: bool) -> None:
        """Also takes back any approval of that name, and stops a training under way."""
        checkpoints, models = self._site.checkpoints, self._site.models
        filed_jobs = [name for name, each in self._all().items() if each.job.model == model]
        if not (
            filed_jobs or models.has(model) or checkpoints.has(model) or self._statuses.has(model)
        ):
            models.load(model)  # a misspelt name must not pass for a withdrawal
        # Every release ends. What was taken back must stay so once the withdrawal is undone.
        earlier = self._statuses.find_intact(model) or ModelStatus()
        taken_back = {key: each for key, each in earlier.trainings.items() if each.taken_back}
        self._statuses.save(model, ModelStatus(trainings=taken_back, withdrawn=True))
        checkpoints.delete(model)
        for name in filed_jobs:
            self._filed_jobs.delete(name)
        if delete:
            models.forget(model)
        detail = "its piece is deleted" if delete else "its piece is kept"
        ledger.append("withdrew", model=model, detail=detail)

    def undo_withdrawal(self, ledger: Ledger, model: str) -> None:
        if not self.is_withdrawn(model):
            raise ConfigError(f"This party has not withdrawn from {model}.", fix="Check the name.")
        ledger.append("rejoined", model=model, detail="the withdrawal is undone")
        self._set(model, {}, withdrawn=False)

    def _status_of(self, model: str, identity: str) -> VersionStatus:
        stored = self._statuses.find(model) or ModelStatus()
        return stored.trainings.get(identity, VersionStatus())

    def _set(
        self, model: str, trainings: dict[str, VersionStatus], *, withdrawn: bool | None = None
    ) -> None:
        stored = self._statuses.find(model) or ModelStatus()
        withdrawn = stored.withdrawn if withdrawn is None else withdrawn
        status = ModelStatus(trainings=stored.trainings | trainings, withdrawn=withdrawn)
        self._statuses.save(model, status)

    def _scope(self) -> str:
        """The analyst writes each invitation, and its sheet says nothing of earlier models.

        So a release holds only in its own study, among the same members in the same roles. They
        are known by their keys, so that it outlasts a renewed certificate.
        """
        site = self._site
        if site.study is None:
            return ""
        members = sorted((name, dns_name, _keys_in(pem)) for name, dns_name, pem in site.contacts)
        terms = [site.study.digest(), site.holders, site.dealer, members]
        return hashlib.sha256(json.dumps(terms).encode()).hexdigest()

    def _approval(
        self, job: Job, miner: str, dataset: Dataset | None, repeat: NearRepeat | None
    ) -> str | None:
        """The name of the record that approves the job, if there is one."""
        digest = self._filed_under(job, miner, dataset, repeat)
        filed = self._filed_jobs.find_intact(digest)
        return digest if filed and filed.approved else None

    def _filed_under(
        self, job: Job, miner: str, dataset: Dataset | None, repeat: NearRepeat | None
    ) -> str:
        """The name of the job's record, whether or not there is one yet.

        Records of version 1 were stored when boosting had as many bins by default as one tree.
        Such a record, and its code, still stand for the same command, whose bins are now coarser.
        """
        digest = self._digest(job, miner, dataset, repeat)
        has_default_bins = job.training.boost and job.training.max_bins == BOOSTING_BINS
        if not has_default_bins or self._filed_jobs.has(digest):
            return digest
        finer = with_changes(job.training, {"max_bins": ONE_TREE_BINS})
        old_digest = self._digest(
            job.model_copy(update={"training": finer}), miner, dataset, repeat
        )
        filed = self._filed_jobs.find_intact(old_digest)
        return old_digest if filed and filed.version == 1 else digest

    def _all(self) -> dict[str, FiledJob]:
        found = {name: self._filed_jobs.find_intact(name) for name in self._filed_jobs.names()}
        return {name: each for name, each in found.items() if each}

    def _digest(
        self, job: Job, miner: str, dataset: Dataset | None, repeat: NearRepeat | None
    ) -> str:
        site = self._site
        # An evaluation does not read the training table. Its `repeat` stands for its rows.
        table = dataset.digest if dataset and not job.uses_model else None
        terms: list[object] = [job.terms(), miner, site.holders, site.dealer, table]
        if repeat:  # Any kind of job can be one, and `terms` tells only trainings apart.
            kind = [job.kind.approved_as or job.purpose, job.column, job.model_run, job.scores]
            terms += [kind, repeat.model_dump()]
        text = json.dumps([terms, site.policy.terms(), site.contacts], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:48]


def _keys_in(pem: str) -> list[str]:
    certificates = x509.load_pem_x509_certificates(pem.encode())
    return sorted({public_key(each).hex() for each in certificates})
