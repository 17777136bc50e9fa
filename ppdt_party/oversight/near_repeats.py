"""What a party remembers of earlier runs, to notice one that differs from them by only a few rows.

The difference between two such results would describe those rows, whatever floor each result keeps.
The floor here is the party's own, since a miner that could vary it would measure the difference.
"""

import hashlib
from datetime import UTC, datetime
from typing import Annotated
from weakref import WeakKeyDictionary

from ppdt_core.jobs.job import Job
from ppdt_core.settings import Settings, readable_up_to
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site
from ppdt_party.site.sketch import Sketch, SketchKey, buckets_for, few_rows_apart

# A run asks several times about one table, and each sketch takes a pass over all its rows.
_sketches: WeakKeyDictionary[Dataset, dict[tuple[SketchKey, bool], Sketch]] = WeakKeyDictionary()


class _PastRun(Settings):
    version: Annotated[int, readable_up_to(1)] = 1
    summary: str  # by which a steward can find the run in the ledger
    held_out: bool  # whether it used the held-out table, and not the training table


class PastRows(_PastRun):
    """The rows that this party gave to a run. It is stored under a digest of their sketch."""

    sketch: Sketch


class PastOverlap(_PastRun):
    """The number of common rows in a run. It is stored under the run's identity."""

    parties: tuple[str, ...]
    common_rows: int


class NearRepeat(Settings):
    """Why a run needs the steward. An approval covers all of this."""

    rows: str | int  # the digest of this party's sketch, or else the number of common rows
    earlier: tuple[str, ...]  # the names of the records that it is near to
    reason: str  # for the steward alone


class History:
    """The earlier runs at one party, as they bear on one job."""

    def __init__(self, site: Site, job: Job) -> None:
        self._job = job
        self._floor = site.policy.min_branch
        self._tables = site.records(PastRows, "past-table")
        self._overlaps = site.records(PastOverlap, "past-overlap")

    # This party's own rows. `dataset` has those that the run uses.

    def repeat_of_rows(self, dataset: Dataset | None) -> NearRepeat | None:
        if dataset is None or self._floor == 1:
            return None
        past = self._past_rows()
        distances = {
            name: few_rows_apart(self._sketch(dataset, each.sketch.key), each.sketch, self._floor)
            for name, each in past.items()
        }
        if not (near := [name for name, distance in distances.items() if distance]):
            return None
        latest = past[near[-1]]
        return NearRepeat(
            rows=self._name(self._sketch(dataset, latest.sketch.key)),
            earlier=tuple(sorted(near)),
            reason=self._reason("This party's rows differ", distances[near[-1]], latest),
        )

    def remember_rows(self, dataset: Dataset | None) -> None:
        if dataset is None or self._floor == 1:
            return
        keys = (each.sketch.key for each in self._past_rows().values())
        fitting = (key for key in keys if key.buckets >= buckets_for(self._floor))
        sketch = self._sketch(dataset, next(fitting, None) or SketchKey.fresh(self._floor))
        if not self._tables.has(name := self._name(sketch)):
            record = PastRows(summary=self._summary(), held_out=self._job.uses_model, sketch=sketch)
            self._tables.save(name, record)

    def _past_rows(self) -> dict[str, PastRows]:
        """Oldest first. A damaged record stops the run, or damage would switch the rule off."""
        found = {name: self._tables.load(name) for name in self._tables.names()}
        return {name: each for name, each in found.items() if each.held_out == self._job.uses_model}

    def _sketch(self, dataset: Dataset, key: SketchKey) -> Sketch:
        with_ids = self._job.aligns_rows or self._job.kind.counts_common_ids
        known = _sketches.setdefault(dataset, {})
        if (key, with_ids) not in known:
            known[key, with_ids] = dataset.sketch(key, with_ids=with_ids)
        return known[key, with_ids]

    @staticmethod
    def _name(sketch: Sketch) -> str:
        return hashlib.sha256(sketch.model_dump_json().encode()).hexdigest()[:48]

    # The number of rows that the `parties` have in common. A resumed run has its first `identity`.

    def repeat_of_overlap(
        self, parties: tuple[str, ...], common_rows: int, identity: str
    ) -> NearRepeat | None:
        if self._floor == 1:
            return None
        past = {name: self._overlaps.load(name) for name in self._overlaps.names()}
        if identity in past and past[identity].common_rows == common_rows:
            return None
        near = [
            name
            for name, each in past.items()
            if (set(each.parties), each.held_out) == (set(parties), self._job.uses_model)
            and 0 < abs(each.common_rows - common_rows) < self._floor
        ]
        if not near:
            return None
        latest = past[near[-1]]
        distance = abs(latest.common_rows - common_rows)
        reason = self._reason("The parties' common rows differ in number", distance, latest)
        return NearRepeat(rows=common_rows, earlier=tuple(sorted(near)), reason=reason)

    def remember_overlap(self, parties: tuple[str, ...], common_rows: int, identity: str) -> None:
        if self._floor > 1 and not self._overlaps.has(identity):
            record = PastOverlap(
                summary=self._summary(),
                held_out=self._job.uses_model,
                parties=parties,
                common_rows=common_rows,
            )
            self._overlaps.save(identity, record)

    def _summary(self) -> str:
        subject = " ".join(filter(None, [self._job.purpose, self._job.model]))
        return f"run {self._job.run[:8]} ({subject}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC)"

    def _reason(self, subject: str, distance: int, earlier: _PastRun) -> str:
        return (
            f"{subject} by {distance:,} from those of {earlier.summary}. That is below the floor "
            f"of {self._floor:,}, so the two results together can describe the rows that differ."
        )
