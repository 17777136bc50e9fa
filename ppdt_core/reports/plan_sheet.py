"""What one organisation's sheet of a plan is made from, and who its sentences are about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from ppdt_core.disclosure.plan import Members
from ppdt_core.disclosure.row import Audience
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.policy import Policy

_CONDITIONS = {
    Audience.DATA_PARTIES: "has a table",
    Audience.FIRST_PARTY: "comes first by name among those with a table",
    Audience.CLASS_PARTIES: "has the outcome column",
    Audience.HOLDERS: "is one of the two that compute",
    Audience.DEALER: "supplies the random numbers",
}


class PlanFormat(StrEnum):
    TEXT = "text"
    HTML = "html"


class Holding(NamedTuple):
    """What is in the party's table."""

    rows: int
    columns: Sequence[str]  # without the class
    label: str | None
    weight: str | None = None


class Subject(NamedTuple):
    """Who learns something, for the sentence "{names}{condition} learns this. {others}"."""

    names: str
    condition: str = ""
    others: str = ""


@dataclass(frozen=True)
class Sheet:
    job: Job
    party: str  # whose officer signs it
    members: Members  # who certainly is in each audience
    perhaps: Members  # who else may be, for all that the sheet's writer knows
    warnings: Sequence[str] = ()
    certificates: Sequence[str] = ()
    # Only the party itself knows the rest, so a sheet that the miner writes lacks it.
    holding: Holding | None = None
    policy: Policy | None = None
    references: Mapping[str, str] = field(default_factory=dict)

    @property
    def miner(self) -> str:
        return self.members[Audience.MINER][0]

    @property
    def may_have_table(self) -> bool:
        owners = [*self.among(Audience.DATA_PARTIES), *self.perhaps_among(Audience.DATA_PARTIES)]
        return self.party in owners

    def among(self, audience: Audience) -> list[str]:
        """Those who certainly are in the audience."""
        if audience is Audience.EVERYONE:
            return [*self.job.parties, self.miner]
        return list(self.members.get(audience, ()))

    def perhaps_among(self, audience: Audience) -> list[str]:
        """Those who may be in the audience too."""
        if audience is Audience.EVERYONE:
            return []
        return list(self.perhaps.get(audience, ()))

    def subject(self, audience: Audience, *, but: str | None) -> Subject | None:
        """Names the audience's members other than `but`. None if it can have no others."""
        sure = [name for name in self.among(audience) if name != but]
        unsure = [name for name in self.perhaps_among(audience) if name != but]
        if not unsure:
            return Subject(_each_of(sure)) if sure else None
        condition = f", if it {_CONDITIONS[audience]}"
        # Only one party can come first, so a doubt about one of them is a doubt about all.
        if not sure or audience is Audience.FIRST_PARTY:
            return Subject(listed([*sure, *unsure], "or"), f"{condition},")
        return Subject(_each_of(sure), others=f"So does {listed(unsure, 'or')}{condition}.")


def listed(names: Sequence[str], joiner: str = "and") -> str:
    """For example "a, b and c"."""
    if len(names) <= 1:
        return "".join(names)
    return f"{', '.join(names[:-1])} {joiner} {names[-1]}"


def _each_of(names: Sequence[str]) -> str:
    return f"Each of {listed(names)}" if len(names) > 1 else names[0]
