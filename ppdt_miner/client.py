"""One topology, and everything that an analyst can ask of its parties."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from ppdt_core.disclosure.plan import as_asked
from ppdt_core.errors import DataError, PpdtError, RefusedError
from ppdt_core.exports.importance import Importance
from ppdt_core.exports.predictions import Predictions
from ppdt_core.jobs.job import DEFAULT_FOLDS, checked_name
from ppdt_core.jobs.kinds import Purpose, Use
from ppdt_core.jobs.store import Store
from ppdt_core.jobs.stored import Shape
from ppdt_core.learning.options import Partition, with_changes
from ppdt_core.metrics.description import Description
from ppdt_core.metrics.evaluation import Evaluation, Validation
from ppdt_core.model.aims import aim_of, asks_reasons
from ppdt_core.model.forest import Forest
from ppdt_core.net.config import Topology
from ppdt_core.reports.report import report
from ppdt_core.reports.run_report import description_report, evaluation_report
from ppdt_core.reports.table_one import TableOne
from ppdt_core.settings import load_settings
from ppdt_miner import (
    describing,
    evaluating,
    export,
    importance,
    preflight,
    sets,
    training,
    validation,
)
from ppdt_miner.boosted_trees import BoostedTrees
from ppdt_miner.check import Check, profiles
from ppdt_miner.decision_tree import DecisionTree
from ppdt_miner.models import for_python
from ppdt_miner.parties import Parties
from ppdt_miner.predicting import IfUnknown, OpenModel
from ppdt_miner.records import Record
from ppdt_miner.run import model_job, opened
from ppdt_miner.session import DEFAULT_TIMEOUT, Records, Session
from ppdt_miner.versions import FOR_IMPORTANCE, FOR_REPORT, ModelVersion, ModelVersions

_LATEST = "latest"  # the only description that is kept


class Miner:
    """Each call opens its own connections. `options` are training options, such as min_leaf=5.

    A method that uses a model takes `version`, and otherwise gets the version that serves that use.
    A `progress` function gets a line of text for each step.
    """

    def __init__(self, topology_file: str | PathLike[str]) -> None:
        path = Path(topology_file)
        self._topology_file = path.absolute()
        self.topology = load_settings(Topology, path)
        self._versions = ModelVersions(self.topology, path.parent / "models")
        self._descriptions = Store(
            TableOne, path.parent / "descriptions", self.topology.miner.name, "description"
        )

    def check(
        self, model: str = "", *, folds: int | None = None, by_site: bool = False, **options: object
    ) -> Check:
        """What would stop a training. With a name or folds, it files the job for approval."""
        chosen = with_changes(self.topology.training, options)
        with Parties(self.topology, self.topology.taking_part(chosen)) as parties:
            return preflight.check(
                parties,
                model and checked_name(model, "model"),
                chosen,
                folds=folds,
                by_site=by_site,
            )

    def plan(
        self,
        model: str = "",
        *,
        folds: int | None = None,
        by_site: bool = False,
        html: bool = False,
        **options: object,
    ) -> str:
        """Who would learn what in a training or a validation, and who must not collude."""
        chosen = with_changes(self.topology.training, options)
        with Parties(self.topology, self.topology.taking_part(chosen)) as parties:
            return preflight.plan(parties, model, chosen, folds=folds, by_site=by_site, html=html)

    def union(self, column: str) -> list[str]:
        """Every value that the column has at any party."""
        with Parties(self.topology) as parties:
            return sets.union(parties, column)

    def overlap(self, *, progress: Callable[[str], None] = lambda _: None) -> int:
        """The number of IDs that all parties have."""
        with Parties(self.topology) as parties:
            return sets.overlap(parties, progress)

    def describe(
        self,
        *,
        by_site: bool = False,
        columns: str | Sequence[str] | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> Description:
        """Table 1 of horizontal data: pooled, by class and, if asked for, by site.

        The latest is kept, for the reports of validations and evaluations of the same rows.
        """
        job = describing.job_for(self.topology, columns, by_site=by_site)
        with Parties(self.topology) as parties:
            found = describing.describe(parties, job, progress)
        try:
            self._descriptions.save(_LATEST, TableOne.of(found))
        except DataError as error:  # The parties have been charged, so the result must not be lost.
            note = f"{error.cause} Later reports will lack this table. {error.fix}"
            return replace(found, notes=(*found.notes, note))
        return found

    def train(
        self,
        model: str,
        *,
        overwrite: bool = False,
        resume: bool = False,
        progress: Callable[[str], None] = lambda _: None,
        **options: object,
    ) -> training.Training:
        """Train a model, which stays with the parties. `progress` gets a line for each step."""
        chosen = with_changes(self.topology.training, options)
        with Parties(self.topology, self.topology.taking_part(chosen)) as parties:
            return training.train(
                parties, self._versions, model, chosen, progress, overwrite=overwrite, resume=resume
            )

    def versions(self, model: str) -> list[ModelVersion]:
        """The model's versions, newest first, with who has yet to release each."""
        return self._versions.listed(model)

    def serving_version(self, model: str, use: Use = "predict", *otherwise: Use) -> int:
        """The version that this use gets unless it names one. Failing that, the next use's."""
        return self._versions.choose(model, [use, *otherwise])

    def newest_version(self, model: str) -> int:
        return self._versions.shapes.load(model).number

    def serve_version(self, model: str, version: int | None) -> None:
        """Go back to that version, in open sessions too. None goes forward to the newest again."""
        self._versions.hold(model, version)

    def validate(
        self,
        *,
        folds: int | None = None,
        by_site: bool = False,
        progress: Callable[[str], None] = lambda _: None,
        **options: object,
    ) -> Validation:
        """Cross-validate the options in five folds, or as asked. No model is kept."""
        chosen = with_changes(self.topology.training, options)
        count = DEFAULT_FOLDS if folds is None and not by_site else folds
        job = as_asked(self.topology.job(training=chosen), count, by_site=by_site)
        with Parties(self.topology, self.topology.taking_part(chosen)) as parties:
            return validation.validate(parties, job, progress)

    def predict(
        self,
        model: str,
        ids: Records,
        *,
        explain: bool | str = False,
        if_unknown: str = IfUnknown.SKIP,
        id_columns: Sequence[str] = (),
        version: int | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> Predictions:
        """Predict the records with these IDs in the parties' prediction tables.

        The parts of an ID of several columns are joined with |, and `id_columns` names them.
        `explain` is True for the reasons for each prediction, or names the class towards which
        effects are to count. A regression takes "higher" or "lower".
        """
        records = list(map(Record.of, [ids] if isinstance(ids, Record | str) else ids))
        with self._opened_model(
            model, version, IfUnknown.of(if_unknown), id_columns, asks_reasons(explain)
        ) as found:
            return found.predict(records, [aim_of(explain, found.classes)] * len(records), progress)

    def session(
        self,
        model: str,
        *,
        if_unknown: str = IfUnknown.SKIP,
        id_columns: Sequence[str] = (),
        version: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        on_batch: Callable[[int], object] = lambda _: None,
    ) -> Session:
        """For a program that keeps asking. Use it in a `with` block, or close it.

        A request fails if it has no answer within `timeout` seconds. `on_batch` gets the number
        of records in each batch that the parties answer. Without a `version`, each batch gets the
        one that serves then.
        """
        # A wrong name should fail now, and not at the first request.
        self._versions.shapes.load(model, version)
        asked, miner = (model, version, IfUnknown.of(if_unknown), id_columns), self

        @contextmanager
        def open_model(explain: bool) -> Iterator[OpenModel]:
            # The analyst edits the topology long before the stewards join its new study. So the
            # session keeps the one that it has, until that fails and the file's works.
            nonlocal miner
            with ExitStack() as run:
                try:
                    found = run.enter_context(miner._opened_model(*asked, explain))
                except PpdtError:
                    if (edited := miner._if_edited()) is None:
                        raise
                    found = run.enter_context(edited._opened_model(*asked, explain))
                    miner = edited
                yield found

        return Session(open_model, timeout, on_batch)

    def _if_edited(self) -> "Miner | None":
        """A miner for the topology's file, if that is valid and has changed since it was read."""
        try:
            edited = Miner(self._topology_file)
        except PpdtError:
            return None
        return None if edited.topology == self.topology else edited

    @contextmanager
    def _opened_model(
        self,
        model: str,
        version: int | None,
        if_unknown: IfUnknown,
        id_columns: Sequence[str],
        explain: bool,
    ) -> Iterator[OpenModel]:
        shape = self._versions.serving(model, ["predict"], version)
        with Parties(self.topology, self._predicting(shape, Purpose.PREDICT)) as parties:
            job = model_job(
                parties,
                Purpose.PREDICT,
                model,
                shape,
                explain=explain,
                unknown_as_missing=if_unknown is IfUnknown.MISSING,
                id_columns=id_columns,
            )
            with opened(parties, job) as run:
                follows = partial(self._versions.is_superseded, model, shape, parties)
                yield OpenModel(parties, run, shape, follows if version is None else lambda: False)

    def evaluate(
        self,
        model: str,
        *,
        match: str | None = None,
        version: int | None = None,
        sites: str | Sequence[str] = (),
        by_site: bool = False,
        progress: Callable[[str], None] = lambda _: None,
    ) -> Evaluation:
        """Score the model on the parties' held-out tables. The report keeps the result.

        IDs are matched as in training, unless `match` says otherwise. On horizontal data, `sites`
        chooses whose rows are scored, and `by_site` also gives each site's own figures.
        """
        shape = asked = self._versions.serving(model, ["evaluate"], version)
        if match:
            options = with_changes(shape.training, {"match": match})
            asked = shape.model_copy(update={"training": options})
        trainers = self._predicting(asked, Purpose.EVALUATE)
        chosen = [sites] if isinstance(sites, str) else list(dict.fromkeys(sites))
        found = evaluating.evaluate(
            self.topology, trainers, model, asked, progress, sites=chosen, by_site=by_site
        )
        shapes = self._versions.shapes
        if shape.run in {each.run for each in shapes.headings(model)}:
            latest: dict[str, object] = {
                "version": 5,
                "classes": found.classes,
                "confusion": found.confusion,
                "scores": found.scores,
                "errors": found.errors,
                "notes": (*found.notes, *filter(None, [found.withheld])),
                "scored_sites": found.sites,
            }
            shapes.save(model, shape.model_copy(update=latest))
        return found

    def _predicting(self, shape: Shape, purpose: Purpose) -> list[str]:
        """The parties that trained the model, and their dealer if the holders will need it."""
        dealers: list[str] = []
        job = self.topology.job(
            purpose=purpose,
            partition=shape.partition,
            parties=shape.parties,
            training=shape.training,
        )
        if job.predicts_on_shares:
            with Parties(self.topology, shape.parties[:1]) as first:
                dealers += [each.dealer for each in profiles(first)[0].values() if each.dealer]
        return list(dict.fromkeys([*shape.parties, *dealers]))

    def export(self, model: str, *, version: int | None = None) -> DecisionTree | BoostedTrees:
        """The whole model, if every party allows it."""
        return for_python(self._whole(model, self._versions.serving(model, ["export"], version)))

    def importance(self, model: str, *, version: int | None = None) -> Importance:
        """Each column's and each party's part of the gains, if every party allows the export.

        If not, a vertical boosted model can still give each party's part, in whole percent.
        """
        shape = self._versions.serving(model, FOR_IMPORTANCE, version)
        try:
            return Importance.of(self._whole(model, shape))
        except RefusedError:
            if shape.partition is Partition.HORIZONTAL or not shape.training.boost:
                raise
        with Parties(self.topology, shape.parties) as parties:
            return importance.by_party(parties, model, shape)

    def report(self, model: str | Description | Evaluation, *, version: int | None = None) -> str:
        """A self-contained HTML page of the named model, or of a run's result.

        If a party refuses a model's export, the page shows only its shape. For a result, no party
        is asked anything.
        """
        if isinstance(model, Description):
            return description_report(model)
        if isinstance(model, Evaluation):
            return evaluation_report(model, self._descriptions.find_intact(_LATEST))
        shape = self._versions.serving(model, FOR_REPORT, version)
        try:
            whole, notes = self._whole(model, shape), []
        except RefusedError as refusal:
            whole, notes = None, [refusal.cause]
        return report(whole, export.facts(self.topology, model, shape, notes, exported=bool(whole)))

    def _whole(self, model: str, shape: Shape) -> Forest:
        with Parties(self.topology, shape.parties) as parties:
            return export.export(parties, model, shape)
