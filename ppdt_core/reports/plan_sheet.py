"""The facts that a privacy officer's sheet is made from, for one job or for a whole study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from ppdt_core.disclosure.plan import Members
from ppdt_core.disclosure.row import Audience
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Counted, Purpose
from ppdt_core.jobs.policy import Policy, Quota
from ppdt_core.jobs.study import Study


class PlanFormat(StrEnum):
    TEXT = "text"
    HTML = "html"


class Holding(NamedTuple):
    """What is in the party's table."""

    rows: int
    columns: Sequence[str]  # the predictors
    label: str | None
    weight: str | None = None
    identifiers: Sequence[str] = ()  # the columns of the ID, and those of the `group`


@dataclass(frozen=True, kw_only=True)
class Sheet:
    job: Job  # the one that is asked for or, for a whole study, any one of its trainings
    covered: Sequence[Job]  # a job of every kind that can follow from signing
    party: str | None  # whose officer signs it. The analyst's own summary has nobody.
    members: Members  # who certainly is in each audience
    perhaps: Members = field(default_factory=dict)  # who else can be, for all that is known
    study: Study | None = None
    is_of_whole_study: bool = False
    can_leave_sites_out: bool = False
    relay: str | None = None
    warnings: Sequence[str] = ()
    references: Mapping[str, str] = field(default_factory=dict)
    fingerprints: Mapping[str, str] = field(default_factory=dict)
    # Only the party itself knows the rest, so a sheet that the miner writes lacks it.
    holding: Holding | None = None
    policy: Policy | None = None
    quotas: Mapping[Counted, Quota] = field(default_factory=dict)

    @property
    def miner(self) -> str:
        return " or ".join(self.members[Audience.MINER])

    @property
    def gives_data(self) -> bool:
        """False only if the party is known to have no table."""
        owners = [*self.among(Audience.DATA_PARTIES), *self.perhaps_among(Audience.DATA_PARTIES)]
        return self.party is None or self.party in owners

    def covers(self, purpose: Purpose) -> bool:
        return any(job.purpose is purpose for job in self.covered)

    def among(self, audience: Audience) -> list[str]:
        """Those who certainly are in the audience."""
        if audience is Audience.EVERYONE:
            return [*self.job.parties, self.miner]
        if audience is Audience.MINER_AND_DATA_PARTIES:
            return [*self.among(Audience.DATA_PARTIES), self.miner]
        return list(self.members.get(audience, ()))

    def perhaps_among(self, audience: Audience) -> list[str]:
        """Those who can be in the audience too."""
        return list(self.perhaps.get(audience, ()))
