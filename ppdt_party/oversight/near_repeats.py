"""What a party remembers of earlier runs, to notice one that differs from them by only a few rows.

The difference between two such results would describe those rows, whatever floor each result keeps.
The floor here is the party's own, since a miner that could vary it would measure the difference.

Without a study, a steward allows a near repeat for one run. In a study the steward is asked once:
rows that a run has already used are not held again.
"""

import hashlib
from datetime import UTC, datetime
from typing import Annotated
from weakref import WeakKeyDictionary

from ppdt_core.jobs.job import Job
from ppdt_core.settings import Settings, readable_up_to
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site
from ppdt_party.site.sketch import Sketch, SketchKey, buckets_for, few_cells_apart, few_rows_apart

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


class Sites(Settings):
    """The horizontal sites that give their rows to a run."""

    names: tuple[str, ...]  # sorted
    small: int  # how many of them have some rows with a label, but fewer than the floor


class PastSites(_PastRun):
    """It is stored under a digest of its `sites`."""

    sites: Sites


class NearRepeat(Settings):
    """Why a run needs the steward. An approval covers all of this."""

    rows: str | int  # the digest of this party's sketch or of the sites, or the common rows' number
    earlier: tuple[str, ...]  # the names of the records that it is near to
    reason: str  # for the steward alone


class History:
    """The earlier runs at one party, as they bear on one job."""

    def __init__(self, site: Site, job: Job) -> None:
        self._job = job
        self._floor = site.policy.min_branch
        self._asks_once = site.study is not None
        self._sites = site.records(PastSites, "past-site")
        self._tables = site.records(PastRows, "past-table")
        self._overlaps = site.records(PastOverlap, "past-overlap")

    # This party's own rows. `dataset` has those that the run uses.

    def repeat_of_rows(self, dataset: Dataset | None) -> NearRepeat | None:
        if dataset is None or self._floor == 1:
            return None
        past = self._past_rows()
        now = {name: self._sketch(dataset, each.sketch.key) for name, each in past.items()}
        if self._asks_once and any(now[name] == each.sketch for name, each in past.items()):
            return None
        # A study's table is judged only once, and so for every column that a later job may choose.
        alone = self._job.training.columns or ()
        if self._asks_once:
            alone = tuple(column.name for column in dataset.features)
        distances = {
            name: few_rows_apart(now[name], each.sketch, self._floor)
            or few_cells_apart(now[name], each.sketch, self._floor, alone)
            for name, each in past.items()
        }
        if not (near := [name for name, distance in distances.items() if distance]):
            return None
        latest = past[near[-1]]
        return NearRepeat(
            rows=self._name(now[near[-1]]),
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
    def _name(content: Sketch | Sites) -> str:
        return hashlib.sha256(content.model_dump_json().encode()).hexdigest()[:48]

    # The sites of a horizontal run. One that is left out never sees the job, so the others judge.

    def repeat_of_sites(self, sites: Sites) -> NearRepeat | None:
        """Runs on different sites add and subtract to single sites, so none of those may be small.

        The sites' numbers of rows are not compared: two large sites of nearly one size are no near
        repeat, and a large site may have few rows with a label.
        """
        past = {name: self._sites.load(name) for name in self._sites.names()}
        others = {name: each for name, each in past.items() if each.sites.names != sites.names}
        near = [name for name, each in others.items() if sites.small or each.sites.small]
        if not near or self._name(sites) in past:
            return None
        latest = others[near[-1]]
        fewer, more = sorted([set(sites.names), set(latest.sites.names)], key=len)
        if len(others) == 1 and fewer < more and sites.small == latest.sites.small:
            return None  # Two runs give only their difference, and the small sites are in both.
        reason = (
            f"This run has the sites {', '.join(sites.names)}, and {latest.summary} had "
            f"{', '.join(latest.sites.names)}. One of those sites has fewer rows with a label than "
            "the floor, so the results together can describe its rows."
        )
        return NearRepeat(rows=self._name(sites), earlier=tuple(sorted(near)), reason=reason)

    def remember_sites(self, sites: Sites) -> None:
        if not self._sites.has(name := self._name(sites)):
            self._sites.save(name, PastSites(summary=self._summary(), held_out=False, sites=sites))

    # The number of rows that the `parties` have in common. A resumed run has its first `identity`.

    def repeat_of_overlap(
        self, parties: tuple[str, ...], common_rows: int, identity: str
    ) -> NearRepeat | None:
        if self._floor == 1:
            return None
        past = {name: self._overlaps.load(name) for name in self._overlaps.names()}
        if identity in past and past[identity].common_rows == common_rows:
            return None
        distances = {
            name: abs(each.common_rows - common_rows)
            for name, each in past.items()
            if (set(each.parties), each.held_out) == (set(parties), self._job.uses_model)
        }
        near = [name for name, distance in distances.items() if 0 < distance < self._floor]
        if not near or (self._asks_once and 0 in distances.values()):
            return None
        subject = "The parties' common rows differ in number"
        reason = self._reason(subject, distances[near[-1]], past[near[-1]])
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
