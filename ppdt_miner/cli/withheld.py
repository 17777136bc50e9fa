"""What `predict` says of the records that were refused or could not be read."""

from collections import Counter

from ppdt_core.errors import DataError, RefusedError
from ppdt_core.exports.predictions import Predictions
from ppdt_core.jobs.statuses import Fault


def withheld_warnings(found: Predictions) -> list[str]:
    """If those leave no prediction at all, this raises instead, so that a script notices."""
    counts = Counter(each for each in found.statuses if each.startswith(tuple(Fault)))
    lines = [
        f"{count:,} of {len(found.ids):,} records got no prediction: {status}."
        for status, count in counts.items()
    ]
    if not lines or any(each is not None for each in found.predicted):
        return lines
    if any(Fault.REFUSED in status for status in counts):
        fix = "Ask only about records that were not in training, or ask that party's steward."
        raise RefusedError(" ".join(lines), fix=fix)
    raise DataError(" ".join(lines), fix="Correct the IDs, or ask that party's steward.")
