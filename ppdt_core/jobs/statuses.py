"""Why one record of a prediction is withheld, while the others are answered."""

from enum import StrEnum
from typing import NamedTuple

SEPARATOR = "; "  # between the statuses that several parties give one record


class Fault(StrEnum):
    """The words with which the record's status begins."""

    REFUSED = "refused by"
    BAD_ROW = "bad row at"
    BAD_VALUES = "bad values for"
    BAD_ID = "bad ID"


class Problem(NamedTuple):
    fault: Fault
    party: str  # empty if it is nobody's in particular
    detail: str  # of a refusal, the policy's rule. It never has a cell or a value.

    @property
    def heading(self) -> str:
        """Without the detail, which may quote a name from the request."""
        return f"{self.fault} {self.party}".strip()

    @property
    def status(self) -> str:
        return f"{self.heading}: {'policy.' if self.fault is Fault.REFUSED else ''}{self.detail}"
