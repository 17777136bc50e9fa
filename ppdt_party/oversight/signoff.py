"""The steward's decisions. They are files, so they bind a running daemon at once."""

import hashlib
import json
from typing import Annotated, Literal

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import Job, Purpose
from ppdt_core.model.stored import Piece
from ppdt_core.settings import Settings, readable_up_to
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site

Use = Literal["predict", "export"]

CODE_DIGITS = 12
_MOST_PENDING = 50


class Request(Settings):
    """A training or validation that a miner wants, under the digest of all that it depends on."""

    version: Annotated[int, readable_up_to(1)] = 1
    job: Job
    miner: str
    approved: bool = False


class ModelStatus(Settings):
    """A release is of one trained model. A withdrawal is from its name."""

    version: Annotated[int, readable_up_to(1)] = 1
    run: str = ""  # the model's `training_identity`
    released: tuple[Use, ...] = ()
    withdrawn: bool = False


class SignOff:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._requests = site.records(Request, "request")
        self._statuses = site.records(ModelStatus, "standing")

    def file(self, job: Job, miner: str, dataset: Dataset | None) -> tuple[str, Request]:
        """The job's request and its code. A new one is kept for the steward to see."""
        digest = self._digest(job, miner, dataset)
        if (request := self._requests.find_intact(digest)) is None:
            purpose = Purpose.TRAIN if job.purpose is Purpose.CHECK else job.purpose
            request = Request(job=job.model_copy(update={"purpose": purpose}), miner=miner)
            self._requests.save(digest, request)
            pending = [name for name, each in self._all().items() if not each.approved]
            for name in pending[:-_MOST_PENDING]:
                self._requests.delete(name)
        return digest[:CODE_DIGITS], request

    def pending(self, dataset: Dataset | None) -> dict[str, Request]:
        """By code, without those that a change of table or configuration has voided."""
        return {
            name[:CODE_DIGITS]: each
            for name, each in self._all().items()
            if not each.approved and name == self._digest(each.job, each.miner, dataset)
        }

    def approve(self, ledger: Ledger, code: str, dataset: Dataset | None) -> Request:
        if (request := self.pending(dataset).get(code)) is None:
            raise ConfigError(
                f"No job with the code {code!r} is waiting for approval.",
                fix="Run `ppdt-party plan` for the codes. A change to the table or to party.yaml "
                "voids them.",
            )
        job, miner = request.job, request.miner
        ledger.append("approved", model=job.model, detail=f"job {code} of {miner}")
        approved = request.model_copy(update={"approved": True})
        self._requests.save(self._digest(job, miner, dataset), approved)
        return request

    def is_approved(self, job: Job, miner: str, dataset: Dataset | None) -> bool:
        request = self._requests.find_intact(self._digest(job, miner, dataset))
        return bool(request and request.approved)

    def use_up(self, job: Job, miner: str, dataset: Dataset | None) -> bool:
        """Whether the job was approved. An approval is good for one run."""
        if approved := self.is_approved(job, miner, dataset):
            self._requests.delete(self._digest(job, miner, dataset))
        return approved

    def is_withdrawn(self, model: str) -> bool:
        return bool((stored := self._statuses.find(model)) and stored.withdrawn)

    def released(self, model: str, piece: Piece) -> tuple[Use, ...]:
        stored = self._statuses.find(model)
        return stored.released if stored and stored.run == piece.training_identity else ()

    def release(self, ledger: Ledger, model: str, uses: set[Use]) -> None:
        piece = self._site.models.load(model)
        released = tuple(sorted({*self.released(model, piece), *uses}))
        ledger.append("released", model=model, detail=f"to {' and '.join(released)}")
        self._statuses.save(model, ModelStatus(run=piece.training_identity, released=released))

    def withdraw(self, ledger: Ledger, model: str, *, delete: bool) -> None:
        """Also takes back any approval of that name, and stops a training under way."""
        checkpoints, models = self._site.checkpoints, self._site.models
        requests = [name for name, each in self._all().items() if each.job.model == model]
        if not (
            requests or models.has(model) or checkpoints.has(model) or self._statuses.has(model)
        ):
            models.load(model)  # a misspelt name must not pass for a withdrawal
        self._statuses.save(model, ModelStatus(withdrawn=True))
        checkpoints.delete(model)
        for name in requests:
            self._requests.delete(name)
        if delete:
            models.forget(model)
        detail = "its piece is deleted" if delete else "its piece is kept"
        ledger.append("withdrew", model=model, detail=detail)

    def undo_withdrawal(self, ledger: Ledger, model: str) -> None:
        if not self.is_withdrawn(model):
            raise ConfigError(f"This party has not withdrawn from {model}.", fix="Check the name.")
        ledger.append("rejoined", model=model, detail="the withdrawal is undone")
        self._statuses.delete(model)

    def _all(self) -> dict[str, Request]:
        found = {name: self._requests.find_intact(name) for name in self._requests.names()}
        return {name: each for name, each in found.items() if each}

    def _digest(self, job: Job, miner: str, dataset: Dataset | None) -> str:
        site = self._site
        terms = [job.terms(), miner, site.holders, site.dealer, dataset and dataset.digest]
        text = json.dumps([terms, site.policy.terms(), site.contacts], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:48]
