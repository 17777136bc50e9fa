"""What a party remembers of earlier runs, to notice one that differs from them by only a few rows.

The difference between two such results would describe those rows, whatever floor each result keeps.
The floor here is the party's own, since a miner that could vary it would measure the difference.

A horizontal site with only a few rows is in the same position: a run with it is that near to the
same run without it, which it would never see.

Without a study, a steward allows a near repeat for one run. In a study the steward is asked once,
with the study's approval, and rows that a run has already used are not held again.

The records are in `state/past-tables/` and `state/past-overlaps/`. A damaged one stops every run on
the party's tables. Deleting both folders makes the party forget.

A row differs if it was added, removed or changed. Reordering rows or columns, renaming, adding or
dropping columns, and moving the table into a database change nothing. IDs count only in a run that
matches them. The training table and the held-out table have separate histories.

Tables are compared by their sketches. The distance that a steward sees is therefore a lower bound,
and a larger difference can be held too. If two runs have different columns, changes that cancel
within every remaining column and class are missed.

On vertical data, the party that changed its table may be the curious one. Each party therefore also
compares the number of common rows, once it has been counted and before anything else is opened. In
a study, a partner can reach a number that was already approved with other rows.
"""

import hashlib
from datetime import UTC, datetime
from typing import Annotated
from weakref import WeakKeyDictionary

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition
from ppdt_core.settings import Settings, readable_up_to
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site
from ppdt_party.site.sketch import (
    Sketch,
    SketchKey,
    buckets_for,
    few_cells_apart,
    few_more_rows,
    few_rows_apart,
)

# A run asks several times about one table, and each sketch takes a pass over all its rows.
_sketches: WeakKeyDictionary[Dataset, dict[tuple[SketchKey, bool], Sketch]] = WeakKeyDictionary()

_WITHOUT_ME = "the run without this site"
_FEWEST_TO_LEAVE_ONE_OUT = 3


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

    rows: str | int  # a digest of this party's rows, or else the number of common rows
    earlier: tuple[str, ...]  # the names of the records that it is near to, and any `_WITHOUT_ME`
    reason: str  # for the steward alone


class History:
    """The earlier runs at one party, as they bear on one job."""

    def __init__(self, site: Site, job: Job) -> None:
        self._job = job
        self._floor = site.policy.min_branch
        self._asks_once = site.study is not None
        self._held_out = not job.uses_training_table_of(site.name)
        self._tables = site.records(PastRows, "past-table")
        self._overlaps = site.records(PastOverlap, "past-overlap")

    # This party's own rows. `dataset` has those that the run uses.

    def repeat_of_rows(self, dataset: Dataset | None) -> NearRepeat | None:
        if dataset is None or self._floor == 1:
            return None
        repeat = self._repeat_of_past_rows(dataset)
        if not (few := self._few_rows(dataset)):
            return repeat
        reason = (
            f"This site has only {few}, which is below the floor of {self._floor:,}. A run with it "
            "and one without it, which it would never see, can together describe those rows."
        )
        return NearRepeat(
            rows=repeat.rows if repeat else dataset.digest,
            earlier=(*(repeat.earlier if repeat else ()), _WITHOUT_ME),
            reason=f"{reason} {repeat.reason}" if repeat else reason,
        )

    def _few_rows(self, dataset: Dataset) -> str | None:
        """In words, if they are fewer than the floor and the job could also run without this site.

        A dealer counts as a site, since no other party's file says whether it has a table.
        """
        job = self._job
        sites = len(job.parties) + len(job.training.without_party or ())
        if job.partition is Partition.VERTICAL or sites < _FEWEST_TO_LEAVE_ONE_OUT:
            return None
        # Every site is in a description, but a training without one has counts to subtract from it.
        ignores_weights = job.uses_model or job.kind.summarises_rows
        if not (job.kind.takes_training_options or ignores_weights):
            return None  # No site can be left out of a union or an overlap.
        labelled = dataset.labelled_rows if ignores_weights else dataset.trained_rows
        if 0 < labelled < self._floor:
            weighed = " and a weight above 0" if labelled < dataset.labelled_rows else ""
            return f"{labelled:,} of {dataset.rows:,} rows with an outcome{weighed}"
        return f"{dataset.rows:,} rows" if 0 < dataset.rows < self._floor else None

    def _repeat_of_past_rows(self, dataset: Dataset) -> NearRepeat | None:
        past = self._past_rows()
        now = {name: self._sketch(dataset, each.sketch.key) for name, each in past.items()}
        if self._asks_once and any(now[name] == each.sketch for name, each in past.items()):
            return None
        distances = {
            name: self._distance(dataset, now[name], each.sketch) for name, each in past.items()
        }
        if not (near := [name for name, distance in distances.items() if distance]):
            return None
        latest = past[near[-1]]
        return NearRepeat(
            rows=self._name(now[near[-1]]),
            earlier=tuple(sorted(near)),
            reason=self._reason("This party's rows differ", distances[near[-1]], latest),
        )

    def _distance(self, dataset: Dataset, now: Sketch, earlier: Sketch) -> int:
        """As `few_rows_apart`, but a large change in what a job leaves out hides no small one.

        A study's table is judged only once, and so for every column that a later job may choose.
        The analyst also chooses a study's outcome, and with another outcome every row looks new.
        Then only the numbers of rows show that two filters are nearly the same.
        """
        job, floor, in_study = self._job, self._floor, self._asks_once
        whole = few_rows_apart(now, earlier, floor)
        if whole or not (in_study or job.training.columns):
            return whole
        features = [each.name for each in dataset.features]
        used = features if in_study else list(filter(job.training.uses_column, features))
        gives_only_label = job.aligns_rows and bool(dataset.label) and (in_study or not used)
        if weights := dataset.outline.weights:
            used.append(weights.name)
        cells = few_cells_apart(now, earlier, floor, used, label_alone=gives_only_label)
        return cells or (few_more_rows(now, earlier, floor) if in_study else 0)

    def remember_rows(self, dataset: Dataset | None) -> None:
        if dataset is None or self._floor == 1:
            return
        keys = (each.sketch.key for each in self._past_rows().values())
        fitting = (key for key in keys if key.buckets >= buckets_for(self._floor))
        sketch = self._sketch(dataset, next(fitting, None) or SketchKey.fresh(self._floor))
        if not self._tables.has(name := self._name(sketch)):
            record = PastRows(summary=self._summary(), held_out=self._held_out, sketch=sketch)
            self._tables.save(name, record)

    def _past_rows(self) -> dict[str, PastRows]:
        """Oldest first. A damaged record stops the run, or damage would switch the rule off."""
        found = {name: self._tables.load(name) for name in self._tables.names()}
        return {name: each for name, each in found.items() if each.held_out == self._held_out}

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


def repeat_in_training(site: Site, dataset: Dataset | None) -> NearRepeat | None:
    """What would hold any training on this table, for a steward who has no job to look at yet."""
    # A party.yaml that is being checked may not list enough parties for a valid job.
    job = Job.model_construct(
        run="0" * 32,
        purpose=Purpose.TRAIN,
        partition=site.policy.partition or Partition.HORIZONTAL,
        parties=site.parties,
    )
    return History(site, job).repeat_of_rows(dataset)
