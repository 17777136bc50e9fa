"""A training's finished levels or rounds, kept so that it can resume with fresh masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import DataError, RefusedError
from ppdt_core.jobs.job import Job
from ppdt_core.learning.boosting.growth import Tests
from ppdt_core.learning.nodes import Split
from ppdt_core.learning.options import BOOSTING_BINS, ONE_TREE_BINS
from ppdt_core.learning.sampling import Keys, sampling_keys
from ppdt_party.mpc.link import Link
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Checkpoint, Site, StoredSplit


@dataclass(frozen=True)
class OwnedSplit(Split):
    """Under the commutative protocol a column's number has meaning only at the test's owner."""

    owner: str = ""


class Progress(NamedTuple):
    """How far a party got in the training that it could resume."""

    training: str  # the training's identity, or empty if there is nothing to resume
    levels: int | None  # or rounds. None if the party does not follow the tree


def earlier_attempt(site: Site, job: Job) -> Checkpoint | None:
    """The checkpoint that the job asks to resume, if this party has one."""
    if not (job.resume and job.model):
        return None
    try:
        return site.checkpoints.find(job.model)
    except DataError as error:
        fix = "Train without --resume, which starts again. Or restore the file, or upgrade ppdt."
        raise DataError(error.cause, fix=fix, shareable=True) from None


def drop_checkpoint(site: Site, model: str, run: str) -> None:
    """Delete a model's checkpoint, unless a later run than `run` has taken it over."""
    checkpoint = site.checkpoints.find_intact(model)
    if checkpoint and run == checkpoint.runs[-1]:
        site.checkpoints.delete(model)


class Journal:
    """This party's checkpoint of one training, which is saved after every level or round.

    A training resumes only if no party's table has changed. To establish that, each party compares
    its table with its own checkpoint, and all check that their checkpoints are of one training.
    """

    def __init__(
        self,
        site: Site,
        job: Job,
        miner: str,
        dataset: Dataset | None,
        identity: str,
        fold: int | None = None,
        id_order: tuple[str, ...] = (),
    ) -> None:
        """The journal of a `fold` of a validation is never stored."""
        self._is_kept = fold is None
        self._job, self._id_order = job, id_order
        self._store = site.checkpoints
        self.is_seeded = site.seed is not None
        terms = job.terms() | {
            "miner": miner,
            "holders": list(site.holders or ()),
            "dealer": site.dealer,
            "min_bin_size": site.policy.min_bin_size,
        }
        keys = None
        if job.training.boost:
            terms["seed"] = site.seed
            keys = tuple(key.hex() for key in sampling_keys(site.seed, fold))
        self._checkpoint = Checkpoint(
            identity=identity,
            keys=keys,
            runs=(job.run,),
            terms=terms,
            table=dataset.digest if dataset else "",
            id_order=id_order,
        )
        self._earlier = earlier_attempt(site, job)
        changed = _changes(self._earlier, self._checkpoint) if self._earlier else []
        if changed:
            raise RefusedError(
                f"{site.name} cannot resume {job.model}: {', '.join(changed)} changed.",
                fix="Put that back as it was, or train without --resume.",
                shareable=True,
            )

    def agree(self, link: Link, *, follows_tree: bool) -> bool:
        """Gives: each party, which run it can resume and from where. Learns: each party, all that.

        Returns whether they continue an earlier run, from the last level that all have finished.
        """
        if not self._job.resume:
            return False
        earlier = self._earlier
        if earlier and self.starts_again:
            earlier = earlier.model_copy(update={"levels": (), "rounds": ()})
        own = Progress("", None)
        if earlier:
            levels = len(earlier.levels) + len(earlier.rounds) if follows_tree else None
            own = Progress(earlier.identity or earlier.runs[0], levels)
        told = link.tell_each_other(
            self._job.parties, catalogue.general.STATUS, own, Progress
        ).values()
        if earlier is None or any(each.training != own.training for each in told):
            return False
        common = min(each.levels for each in told if each.levels is not None)
        finished = {"levels": earlier.levels[:common], "rounds": earlier.rounds[:common]}
        runs = (*earlier.runs, self._job.run)
        today = {name: getattr(self._checkpoint, name) for name in ("version", "terms", "id_order")}
        self._checkpoint = earlier.model_copy(update={**finished, **today, "runs": runs})
        return True

    @property
    def starts_again(self) -> bool:
        """Whether the earlier attempt used a method that this release no longer has.

        One such method paired ID columns by their place, even against their names, and so joined
        different people's rows.
        """
        if (earlier := self._earlier) is None:
            return False
        joined_others = earlier.id_order != self._id_order
        return joined_others or earlier.is_of_sampled_boosting or earlier.is_of_earlier_floor

    @property
    def keys(self) -> Keys:
        """The keys of boosting's samples, which a resumed run keeps.

        Resuming is free of charge. With new keys, each resumption would show new samples.
        """
        first, second = map(bytes.fromhex, self._checkpoint.keys or ())
        return first, second

    @property
    def rounds(self) -> Sequence[Sequence[Tests]]:
        return self._checkpoint.rounds

    @property
    def steps_done(self) -> int:
        return len(self._checkpoint.levels) + len(self.rounds)

    def record_round(self, trees: Sequence[Tests]) -> None:
        rounds = (*self._checkpoint.rounds, tuple(map(tuple, trees)))
        self._checkpoint = self._checkpoint.model_copy(update={"rounds": rounds})
        self.save()

    def finished(self) -> list[list[Split | None]]:
        """For each finished level of one tree, each node's test, or None for a leaf."""
        levels = self._checkpoint.levels
        return [[_restored(each) if each else None for each in level] for level in levels]

    def record(self, splits: Sequence[Split | None]) -> None:
        """Add a finished level, and save."""
        level = tuple(_stored(split) if split else None for split in splits)
        levels = (*self._checkpoint.levels, level)
        self._checkpoint = self._checkpoint.model_copy(update={"levels": levels})
        self.save()

    def save(self) -> None:
        if self._is_kept:
            self._store.save(self._job.model, self._checkpoint)

    def discard(self) -> None:
        self._store.delete(self._job.model)


def _changes(earlier: Checkpoint, now: Checkpoint) -> list[str]:
    """The names of whatever differs in what the two trainings depend on."""
    names = dict.fromkeys([*now.terms, *earlier.terms])
    changed = [name for name in names if earlier.terms.get(name) != now.terms.get(name)]
    bins = (earlier.terms.get("max_bins"), now.terms.get("max_bins"))
    if earlier.is_of_sampled_boosting and bins == (ONE_TREE_BINS, BOOSTING_BINS):
        changed.remove("max_bins")  # The same command now has another default.
    if earlier.table != now.table:
        changed.append("its table")
    return changed


def _stored(split: Split) -> StoredSplit:
    owner = split.owner if isinstance(split, OwnedSplit) else ""
    return StoredSplit(split.column, split.cut, owner, split.categories, split.largest)


def _restored(stored: StoredSplit) -> Split:
    return OwnedSplit(**stored._asdict())
