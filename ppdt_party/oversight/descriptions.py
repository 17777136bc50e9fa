"""What a description costs. The same tables always give the same one, so a repeat is free."""

import hashlib
import json

from ppdt_core.errors import RefusedError
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.roster import Roster
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site


class Descriptions:
    """A description is new if it is new to any party. The parties vote on that.

    Otherwise a site that kept changing its own rows could search the others' tables for free.
    """

    def __init__(self, site: Site, roster: Roster, dataset: Dataset | None) -> None:
        self._quotas = Quotas(site)
        study = site.study.digest() if site.study else ""
        terms = [dataset and dataset.digest, study, sorted(roster.owners), roster.floor]
        self._digest = hashlib.sha256(json.dumps(terms).encode()).hexdigest()

    def is_new(self) -> bool:
        return self._digest not in self._quotas.usage().described

    def runs_due(self, *, is_new: bool) -> int:
        return int(is_new and not self._quotas.has_free_description())

    def begin(self, *, is_new: bool) -> None:
        """Until `remember`, it counts as new. So a check that fails is not free to try again."""
        self._quotas.begin_description(self._digest, is_new=is_new)

    def remember(self, *, is_number: bool) -> None:
        """The outcome's mean and its classes' counts would together give a suppressed count."""
        if not self._quotas.remember_description(self._digest, is_number=is_number):
            now, before = ("a number", "classes") if is_number else ("classes", "a number")
            raise RefusedError(
                f"These rows were described with their outcome as {before}. With it as {now} too, "
                "a suppressed count could be worked out.",
                fix="Set `objective` and `declared.classes` in the topology as they were then.",
                shareable=True,
            )
