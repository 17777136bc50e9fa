"""The steward's one decision on a study. It is a file, so it binds a running daemon at once."""

import hashlib
import json
from enum import StrEnum
from typing import Annotated

from ppdt_core.errors import ConfigError
from ppdt_core.settings import Settings, readable_up_to
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.near_repeats import NearRepeat, repeat_in_training
from ppdt_party.oversight.signoff import CODE_DIGITS, SignOff
from ppdt_party.site.site import Site


class StudyDecision(Settings):
    """It is stored under the study's digest."""

    version: Annotated[int, readable_up_to(1)] = 1
    terms: str = ""  # a digest of all that was approved, but for the table
    table: str | None = None  # its digest. A dealer may have none.
    near_to: tuple[str, ...] = ()  # the `earlier` of the near repeat that the sheet warned of
    withdrawn: bool = False

    @property
    def code(self) -> str:
        """A code from a sheet without the warning therefore approves no near repeat."""
        return _digest([self.terms, self.table, *self.near_to])[:CODE_DIGITS]


class Standing(StrEnum):
    """Each value completes "The study ...", for the steward alone."""

    APPROVED = "is approved"
    WAIVED = "needs no approval, since policy.approve_jobs is false"
    WAITING = "is waiting for approval"
    TERMS_CHANGED = (
        "needs approval again, because the policy, the roles, the declared values, the trusted "
        "certificates or the use of a relay have changed"
    )
    TABLE_CHANGED = (
        "needs approval again, because the table has changed. Until then, only released models "
        "can be used"
    )
    WITHDRAWN = "is stopped, because this party has withdrawn from it"

    @property
    def allows_jobs(self) -> bool:
        return self in (Standing.APPROVED, Standing.WAIVED)


class StudyApproval:
    """Only for a site that has a study."""

    def __init__(self, site: Site) -> None:
        assert site.study
        self._site, self._study = site, site.study
        self._decisions = site.records(StudyDecision, "study-decision")
        self._name = site.study.digest()[:48]

    def code(self) -> str:
        """What approves the study, on the table as it is. It never leaves the party."""
        return self._approval().code

    def covers(self, repeat: NearRepeat) -> bool:
        """Whether the steward approved this table, warned of every run that it is near to."""
        decision = self._decisions.find(self._name)
        if decision is None or not set(repeat.earlier) <= set(decision.near_to):
            return False
        return (decision.terms, decision.table) == (self._terms(), self._table())

    def standing(self, *, of_table: bool = True) -> Standing:
        """Unless it is `of_table`, the table is not read, and counts as the approved one."""
        if self.is_withdrawn():
            return Standing.WITHDRAWN
        if not self._site.policy.approve_jobs:
            return Standing.WAIVED
        if (decision := self._decisions.find(self._name)) is None:
            return Standing.WAITING
        if decision.terms != self._terms():
            return Standing.TERMS_CHANGED
        if of_table and decision.table != self._table():
            return Standing.TABLE_CHANGED
        return Standing.APPROVED

    def is_withdrawn(self) -> bool:
        """A damaged record raises, and so stops every job. Or damage would undo a withdrawal."""
        decision = self._decisions.find(self._name)
        return bool(decision and decision.withdrawn)

    def approve(self, ledger: Ledger, code: str) -> None:
        """This also undoes a withdrawal."""
        approval = self._approval()
        if code != approval.code:
            raise ConfigError(
                f"{code!r} is not the code of the study, or of any job that is waiting.",
                fix="Run `ppdt-party plan` for the codes. A change to the table or to party.yaml "
                "voids them.",
            )
        self._record(ledger, "approved", code=code)
        self._decide(approval)
        SignOff(self._site).drop_repeats(self.covers)

    def withdraw(self, ledger: Ledger) -> None:
        self._decide(StudyDecision(withdrawn=True))
        self._record(ledger, "withdrew from")

    def _decide(self, decision: StudyDecision) -> None:
        """Earlier studies lose their approval, or joining an old invitation would revive one."""
        self._decisions.save(self._name, decision)
        for name in set(self._decisions.names()) - {self._name}:
            if (earlier := self._decisions.find_intact(name)) and not earlier.withdrawn:
                self._decisions.delete(name)

    def _record(self, ledger: Ledger, action: str, **facts: object) -> None:
        study = self._study
        allows = study.allows.model_dump()
        ledger.append(
            "study", action=action, study=study.digest(), aim=study.purpose, allows=allows, **facts
        )

    def _approval(self) -> StudyDecision:
        dataset = self._site.tables.training()
        repeat = repeat_in_training(self._site, dataset)
        return StudyDecision(
            terms=self._terms(),
            table=dataset.digest if dataset else None,
            near_to=repeat.earlier if repeat else (),
        )

    def _table(self) -> str | None:
        dataset = self._site.tables.training()
        return dataset.digest if dataset else None

    def _terms(self) -> str:
        """The policy has the miner and the partition. A relay shows the miner all the traffic."""
        site = self._site
        roles = [site.name, site.holders, site.dealer, sorted(site.contacts), site.has_relay]
        declared = site.declared.significant_fields(())
        return _digest([self._study.digest(), declared, roles, site.policy.study_terms()])


def _digest(terms: object) -> str:
    return hashlib.sha256(json.dumps(terms, sort_keys=True).encode()).hexdigest()
