"""What a party has been charged.

The counts go on when its table changes, since runs on nearly equal tables disclose the most.
"""

import threading
from collections.abc import Callable
from typing import Annotated

from ppdt_core.errors import RefusedError
from ppdt_core.jobs.kinds import Counted
from ppdt_core.jobs.policy import refusal
from ppdt_core.settings import Settings, readable_up_to
from ppdt_party.site.site import Site

_EXHAUSTED: dict[Counted, str] = {
    "runs": "its table has had all the runs that it allows",
    "predicted_rows": "these records would exceed its quota",
    "evaluations": "it has taken part in all the evaluations that it allows",
}
# Without it, two runs could each pass a check that it would fail after the other.
charging = threading.Lock()


class Usage(Settings):
    version: Annotated[int, readable_up_to(2)] = 2
    runs: int = 0
    predicted_rows: int = 0
    evaluations: int = 0  # from version 2


class Quotas:
    def __init__(self, site: Site) -> None:
        self._site, self._store = site, site.records(Usage, "quota")

    def usage(self) -> Usage:
        return self._store.find("usage") or Usage()

    def objection(self, what: Counted, amount: int) -> RefusedError | None:
        most = getattr(self._site.policy, f"max_{what}")
        if not self._site.has_table:  # Quotas protect a table, so a dealer without one has none.
            return None
        if most == "unlimited" or getattr(self.usage(), what) + amount <= most:
            return None
        folds = f"it has fewer than {amount} runs left, and each fold counts as one"
        reason = folds if what == "runs" and amount > 1 else _EXHAUSTED[what]
        return refusal(self._site.name, f"max_{what}", reason)

    def charge(self, what: Counted, amount: int, also: Callable[[], None] = lambda: None) -> None:
        """`also` is whatever else must be used up with it. If that raises, nothing is charged."""
        with charging:
            if objection := self.objection(what, amount):
                raise objection
            also()
            used = self.usage().model_dump(exclude={"version"})
            self._store.save("usage", Usage(**used | {what: used[what] + amount}))
