"""What a steward sees of an evaluation or a validation. None of it leaves the party."""

import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated

from ppdt_core.errors import PpdtError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.model_versions import with_version
from ppdt_core.jobs.store import Store
from ppdt_core.learning.sampling import Keys
from ppdt_core.metrics.evaluation import Evaluation, compared, unscored_text
from ppdt_core.metrics.folds import for_going_alone
from ppdt_core.metrics.gain import Gain, gain_of_tallies
from ppdt_core.metrics.printing import shown_amount
from ppdt_core.metrics.quality import Errors, Totals
from ppdt_core.metrics.tally import AnyTally, Sums
from ppdt_core.settings import Settings, readable_up_to
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site

log = logging.getLogger(__name__)

_LATEST = "latest"


class OwnFigures(Settings):
    version: Annotated[int, readable_up_to(1)] = 1
    text: str


def latest(site: Site, model: str | None, number: int | None = None) -> str | None:
    """Of that model's evaluations, by default of any version, or else of the validations."""
    numbers = [number or 1]
    if model and not number:
        numbers += map(int, filter(str.isdecimal, _later_versions(site, model).names()[-1:]))
    places = [_place(site, model, each) for each in numbers]
    written = [(store, name) for store, name in places if store.has(name)]
    if not written:
        return None
    store, name = max(written, key=lambda place: place[0].path(place[1]).stat().st_mtime_ns)
    return store.load(name).text


def keep_evaluation(site: Site, job: Job, classes: Sequence[str], sums: Sums) -> None:
    own = Evaluation.of(classes, sums)
    rows = "whole table" if site.name in job.new_sites else "held-out rows"
    model = with_version(job.model, job.model_version)
    _keep(site, job, f"{model} on {site.name}'s {rows}", str(own))


def keep_validation(
    site: Site,
    job: Job,
    classes: Sequence[str],
    joint: Totals | Errors,
    own_rows: Evaluation,
    alone: Evaluation | None,
    verdict: str,
) -> None:
    """Of horizontal data. `own_rows` is this party's share of the joint result."""
    results = {
        "joint model, all parties' rows": joint,
        f"joint model, {site.name}'s rows": _totals_of(own_rows),
    }
    remarks = unscored_text(joint, classes, "The joint model's AUC")
    if alone:
        results[name := f"{site.name} alone"] = _totals_of(alone)
        remarks += unscored_text(results[name], alone.classes, f"The AUC of {name}")
    sections = [compared("", results), verdict, *remarks]
    if own_rows.scores:
        sections.append(f"The joint model on {site.name}'s rows:\n{own_rows}")
    _keep_folds(site, job, sections)


def keep_vertical_validation(
    site: Site,
    job: Job,
    owners: Sequence[str],
    classes: Sequence[str],
    joint: Totals | Errors | None,
    gains: Sequence[Gain],
) -> None:
    """A party without the class has no `joint` figures, and only the gain from its columns."""
    if joint is None:
        _keep_folds(site, job, list(map(str, gains)))
        return
    sections = [compared("", {"joint model": joint})]
    for gain in gains:
        is_alone = len(gain.added) == len(owners) - 1
        lesser = f"{site.name} alone" if is_alone else "The model without that data"
        sections.append(f"{gain}{_lesser_figure(lesser, joint, gain)}")
    _keep_folds(site, job, [*sections, *unscored_text(joint, classes, "The joint model's AUC")])


def _lesser_figure(name: str, joint: Totals | Errors, gain: Gain) -> str:
    """A further line, which follows from the joint model's figure and the gain."""
    if isinstance(joint, Totals):
        return f"\n{name} has an AUC of {(joint.auc or 0) - gain.value:.4f} on those rows."
    if joint.rmse and gain.value < 1:
        rmse = shown_amount(joint.rmse / (1 - gain.value))
        return f"\n{name} has an RMSE of about {rmse} on those rows."
    return ""


def validate_alone(
    site: Site,
    job: Job,
    dataset: Dataset,
    keys: Keys,
    check_alive: Callable[[], None],
    joint: tuple[AnyTally, Sequence[str]],
    others: Sequence[str],
) -> tuple[Evaluation | None, str]:
    """The same method on a horizontal party's own table, in the clear, and a sentence on the gain.

    `joint` is the joint model's tally of this party's rows, with its classes.
    """
    options = for_going_alone(job.training, (column.name for column in dataset.features))
    try:
        dataset.require_people("its table")
        tallies = dataset.cross_validate(options, job.folds, keys, site.seed, check_alive)
    except PpdtError as error:
        check_alive()
        return None, f"{site.name} has no result of its own. {error.cause}"
    assert dataset.label is not None  # or there would be no tallies
    classes = dataset.categories(dataset.label.name)
    alone = Evaluation.of(classes, Sums.of(tallies[-1:]))
    if job.by_site:
        return alone, (
            f"The joint model here had none of {site.name}'s rows to train on. For the gain from "
            "joining, validate without --by-site."
        )
    gain = gain_of_tallies(*joint, tallies[-1], classes, others)
    return alone, str(gain or "No gain is shown: the two have no AUC of the same rows and classes.")


def _keep_folds(site: Site, job: Job, sections: Sequence[str]) -> None:
    method = f"{job.training.boost} rounds of boosting" if job.training.boost else "one tree"
    _keep(site, job, f"Cross-validation of {method}", "\n\n".join(sections))


def _totals_of(found: Evaluation) -> Totals | Errors:
    totals = found.scores.totals if found.scores else found.errors
    assert totals is not None  # nothing is withheld from a party's own steward
    return totals


def _keep(site: Site, job: Job, title: str, body: str) -> None:
    text = f"{title}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC (run {job.run[:8]})\n\n{body}"
    for line in filter(None, text.splitlines()):
        log.info("%s", line)
    store, name = _place(site, job.model, job.model_version)
    store.save(name, OwnFigures(text=text))


def _place(site: Site, model: str | None, number: int) -> tuple[Store[OwnFigures], str]:
    if model and number > 1:
        return _later_versions(site, model), str(number)
    return site.records(OwnFigures, "evaluation" if model else "validation"), model or _LATEST


def _later_versions(site: Site, model: str) -> Store[OwnFigures]:
    folder = site.records(OwnFigures, "evaluation").path(model).with_suffix(".versions")
    return Store(OwnFigures, folder, site.name, "evaluation record")
