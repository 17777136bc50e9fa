"""What a party has been charged.

The counts go on when its table or its study changes, since runs on nearly equal tables disclose the
most. Each study is also counted by itself, against what it allows.

A job is charged once every party has consented and the tables' columns are found to fit. A failure
before that is free. A failure that shows only once rows are counted or values pooled, such as a
small overlap or a rare class, costs the run, since the failure discloses something too. A
validation needs quota for all its folds before it starts, and pays for each as it begins. A
vertical evaluation also pays one predicted row for each common ID, once those have been counted.
"""

import threading
from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from ppdt_core.errors import QuotaError, RefusedError
from ppdt_core.jobs.kinds import Counted
from ppdt_core.jobs.policy import Counts, Quota, refusal, study_refusal
from ppdt_core.settings import readable_up_to
from ppdt_party.site.site import Site

_EXHAUSTED: dict[Counted, str] = {
    "runs": "its table has had all the runs that it allows",
    "predicted_rows": "these records would exceed its quota",
    "evaluations": "it has taken part in all the evaluations that it allows",
}
_FREE_TRIES = 3
FREE_COMPARISONS = 10
_FREE_DESCRIPTIONS = 3
# Without it, two runs could each pass a check that it would fail after the other.
charging = threading.Lock()


class Usage(Counts):
    """Version 2 added the evaluations, and version 3 the studies and what was free."""

    version: Annotated[int, readable_up_to(3)] = 3
    studies: dict[str, Counts] = Field(default_factory=dict)  # each one's part, by its digest
    free_tries: int = 0  # failures on declared values that no steward had seen
    comparisons: dict[str, int] = Field(default_factory=dict)  # of values in each study's checks
    descriptions: dict[str, int] = Field(default_factory=dict)  # each study's new ones
    described: tuple[str, ...] = ()  # the digests of those that are free to repeat
    outcome_was_number: dict[str, bool] = Field(default_factory=dict)  # in each, by its digest


class Quotas:
    def __init__(self, site: Site) -> None:
        self._site, self._store = site, site.records(Usage, "quota")

    def usage(self) -> Usage:
        return self._store.find("usage") or Usage()

    def usage_in_study(self) -> Counts:
        return self._in_study(self.usage())

    def usage_outside_study(self) -> Counts:
        whole, own = self.usage(), self.usage_in_study()
        return Counts(**{what: getattr(whole, what) - used for what, used in own})

    def limit(self, what: Counted) -> Quota:
        """The most that the study, or else the policy, allows in all."""
        site = self._site
        most: Quota = getattr(site.policy, f"max_{what}") if site.has_table else "unlimited"
        if not (site.study and site.has_table):
            return most
        allowed: int = getattr(site.study.allows, what)
        return allowed if most == "unlimited" else min(most, allowed)

    def objection(self, what: Counted, amount: int) -> RefusedError | None:
        site = self._site
        if not site.has_table:  # Quotas protect a table, so a dealer without one has none.
            return None
        folds = f"it has fewer than {amount} runs left, and each fold counts as one"
        reason = folds if what == "runs" and amount > 1 else _EXHAUSTED[what]
        usage, study, most = self.usage(), site.study, getattr(site.policy, f"max_{what}")
        if study and getattr(self._in_study(usage), what) + amount > getattr(study.allows, what):
            found = study_refusal(site.name, f"allows.{what}", reason)
        elif most != "unlimited" and getattr(usage, what) + amount > most:
            found = refusal(site.name, f"max_{what}", reason)
        else:
            return None
        return QuotaError(found.cause, fix=found.fix, shareable=found.shareable)

    def charge(self, what: Counted, amount: int, also: Callable[[], None] = lambda: None) -> None:
        """`also` is whatever else must be used up with it. If that raises, nothing is charged."""
        with charging:
            if objection := self.objection(what, amount):
                raise objection
            also()
            self._add(what, amount)

    def take_free_try(self) -> bool:
        """Whether one was left. A party has only a few in its life."""
        with charging:
            usage = self.usage()
            if usage.free_tries >= _FREE_TRIES:
                return False
            self._save(usage, free_tries=usage.free_tries + 1)
            return True

    def take_free_comparison(self) -> bool:
        """Whether the study had one left.

        A site that changed its own table between checks could otherwise search for another's range.
        """
        assert self._site.study
        study = self._site.study.digest()
        with charging:
            usage = self.usage()
            if (made := usage.comparisons.get(study, 0)) >= FREE_COMPARISONS:
                return False
            self._save(usage, comparisons=usage.comparisons | {study: made + 1})
            return True

    def has_free_description(self) -> bool:
        """A study's `allows.describe` covers its first few, so that they take none of its runs."""
        study = self._site.study
        made = self.usage().descriptions
        return study is not None and made.get(study.digest(), 0) < _FREE_DESCRIPTIONS

    def begin_description(self, digest: str, *, is_new: bool) -> None:
        with charging:
            usage, study = self.usage(), self._site.study
            made = dict(usage.descriptions)
            if study and is_new:
                made[study.digest()] = made.get(study.digest(), 0) + 1
            described = [each for each in usage.described if each != digest]
            self._save(usage, descriptions=made, described=described)

    def remember_description(self, digest: str, *, is_number: bool) -> bool:
        """Returns whether these rows' outcome is read as in their first description."""
        with charging:
            usage = self.usage()
            readings = {digest: is_number} | usage.outcome_was_number
            self._save(usage, described=[*usage.described, digest], outcome_was_number=readings)
            return readings[digest] == is_number

    def _in_study(self, usage: Usage) -> Counts:
        study = self._site.study
        return usage.studies.get(study.digest(), Counts()) if study else Counts()

    def _add(self, what: Counted, amount: int) -> None:
        def more(counts: Counts) -> dict[str, int]:
            before = counts.model_dump(include=set(Counts.model_fields))
            return before | {what: before[what] + amount}

        usage = self.usage()
        studies = dict(usage.studies)
        if study := self._site.study:
            studies[study.digest()] = Counts(**more(self._in_study(usage)))
        self._save(usage, **more(usage), studies=studies)

    def _save(self, usage: Usage, **changes: object) -> None:
        """In today's version, whichever `usage` was read in."""
        fields = usage.model_dump(exclude={"version"}) | changes
        self._store.save("usage", Usage.model_validate(fields))
