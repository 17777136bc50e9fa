"""What `predict` says of the records that were refused or could not be read."""

from collections import Counter

from ppdt_core.errors import DataError, RefusedError
from ppdt_core.exports.predictions import Predictions
from ppdt_core.jobs.statuses import Fault

_FIXES = {  # `predict` sends no values, so none can be bad or refused.
    Fault.REFUSED: "Ask only about records that were not in training, or ask that party's steward.",
    Fault.BAD_ROW: "Ask that party's steward to correct the rows that `ppdt-party check` names.",
    Fault.BAD_ID: "Correct the IDs.",
}


def withheld_warnings(found: Predictions) -> list[str]:
    """If those leave no prediction at all, this raises instead, so that a script notices."""
    counts = Counter(each for each in found.statuses if each.startswith(tuple(Fault)))
    causes = {
        status: f"{count:,} of {len(found.ids):,} records got no prediction: {status}."
        for status, count in counts.items()
    }
    if not causes or any(each is not None for each in found.predicted):
        return [f"{cause} {_fix_for(status)}" for status, cause in causes.items()]
    statuses = " ".join(causes)
    kind = RefusedError if Fault.REFUSED in statuses else DataError
    raise kind(" ".join(causes.values()), fix=_fix_for(statuses))


def _fix_for(statuses: str) -> str:
    return " ".join(fix for fault, fix in _FIXES.items() if fault in statuses)
