"""What one organisation's sheet of a plan is made from, and who its sentences are about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from ppdt_core.disclosure.catalogue import Audience
from ppdt_core.disclosure.plan import Members
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.policy import Policy

_CONDITIONS = {
    Audience.DATA_PARTIES: "has a table",
    Audience.FIRST_PARTY: "comes first by name among those with a table",
    Audience.CLASS_HOLDERS: "has the outcome column",
    Audience.HOLDERS: "is one of the two that compute",
    Audience.DEALER: "supplies the random numbers",
}


class PlanFormat(StrEnum):
    TEXT = "text"
    HTML = "html"


class Holding(NamedTuple):
    rows: int
    columns: Sequence[str]  # without the class
    label: str | None


class Subject(NamedTuple):
    """Who learns a finding: the first two come before it, and `others` is a sentence after."""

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
    # The rest only the party itself knows.
    holding: Holding | None = None
    policy: Policy | None = None
    references: Mapping[str, str] = field(default_factory=dict)

    @property
    def miner(self) -> str:
        return self.members[Audience.MINER][0]

    @property
    def may_have_table(self) -> bool:
        return any(self.party in self.among(Audience.DATA_PARTIES, sure=s) for s in (True, False))

    def among(self, audience: Audience, *, sure: bool = True) -> list[str]:
        if audience is Audience.EVERYONE:
            return [*self.job.parties, self.miner] if sure else []
        return list((self.members if sure else self.perhaps).get(audience, ()))

    def subject(self, audience: Audience, *, but: str | None) -> Subject | None:
        """None if nobody but `but` can be in that audience."""
        sure, unsure = (
            [name for name in self.among(audience, sure=each) if name != but]
            for each in (True, False)
        )
        if not unsure:
            return Subject(_each_of(sure)) if sure else None
        condition = f", if it {_CONDITIONS[audience]}"
        if not sure:
            return Subject(listed(unsure, "or"), f"{condition},")
        if audience is Audience.FIRST_PARTY:
            return Subject(listed([*sure, *unsure], "or"), f"{condition},")
        return Subject(_each_of(sure), others=f"So does {listed(unsure, 'or')}{condition}.")


def listed(names: Sequence[str], joiner: str = "and") -> str:
    return f"{', '.join(names[:-1])} {joiner} {names[-1]}" if len(names) > 1 else "".join(names)


def _each_of(names: Sequence[str]) -> str:
    return f"Each of {listed(names)}" if len(names) > 1 else names[0]
