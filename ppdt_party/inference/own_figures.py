"""What a steward sees of an evaluation or a validation. None of it leaves the party."""

import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated

from ppdt_core.errors import PpdtError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.store import Store
from ppdt_core.learning.sampling import Keys
from ppdt_core.metrics.evaluation import Evaluation, compared, unscored_text
from ppdt_core.metrics.folds import for_going_alone
from ppdt_core.metrics.quality import Errors, Totals
from ppdt_core.metrics.tally import Sums
from ppdt_core.settings import Settings, readable_up_to
from ppdt_party.oversight.roster import Roster
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site

log = logging.getLogger(__name__)

_LATEST = "latest"


class OwnFigures(Settings):
    version: Annotated[int, readable_up_to(1)] = 1
    text: str


def latest(site: Site, model: str | None) -> str | None:
    """Of that model's evaluations, or else of the validations."""
    store, name = _place(site, model)
    return found.text if (found := store.find(name)) else None


def keep_evaluation(site: Site, job: Job, classes: Sequence[str], sums: Sums) -> None:
    own = Evaluation.of(classes, sums)
    _keep(site, job, f"{job.model} on {site.name}'s held-out rows", str(own))


def keep_validation(
    site: Site,
    job: Job,
    classes: Sequence[str],
    joint: Totals | Errors,
    own_rows: Evaluation | None,
    alone: Evaluation | str,
) -> None:
    """`own_rows` is a horizontal party's share of the joint result."""
    results = {"joint model, all parties' rows" if own_rows else "joint model": joint}
    remarks = unscored_text(joint, classes, "The joint model's AUC")
    if own_rows:
        results[f"joint model, {site.name}'s rows"] = _totals_of(own_rows)
    if isinstance(alone, str):
        remarks.append(alone)
    else:
        results[name := f"{site.name} alone"] = _totals_of(alone)
        remarks += unscored_text(results[name], alone.classes, f"The AUC of {name}")
    sections = [compared("", results), *remarks]
    if own_rows and own_rows.scores:
        sections.append(f"The joint model on {site.name}'s rows:\n{own_rows}")
    method = f"{job.training.boost} rounds of boosting" if job.training.boost else "one tree"
    _keep(site, job, f"Cross-validation of {method}", "\n\n".join(sections))


def validate_alone(
    site: Site,
    job: Job,
    roster: Roster,
    dataset: Dataset,
    keys: Keys,
    check_alive: Callable[[], None],
) -> Evaluation | str:
    """The same method on this party's own table, in the clear; or why there is none."""
    if roster.group_parties and site.name not in roster.group_parties:
        return (
            f"{site.name} has no result of its own. Only the `group` of {roster.group_parties[0]} "
            "says which rows are one person's, and folds without it would flatter."
        )
    options = for_going_alone(job.training, (column.name for column in dataset.features))
    try:
        dataset.require_people("its table")
        tallies = dataset.cross_validate(options, job.folds, keys, site.seed, check_alive)
    except PpdtError as error:
        check_alive()
        return f"{site.name} has no result of its own. {error.cause}"
    assert dataset.label is not None  # or there would be no tallies
    return Evaluation.of(dataset.categories(dataset.label.name), Sums.of(tallies[-1:]))


def _totals_of(found: Evaluation) -> Totals | Errors:
    totals = found.scores.totals if found.scores else found.errors
    assert totals is not None  # nothing is withheld from a party's own steward
    return totals


def _keep(site: Site, job: Job, title: str, body: str) -> None:
    text = f"{title}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC (run {job.run[:8]})\n\n{body}"
    for line in filter(None, text.splitlines()):
        log.info("%s", line)
    store, name = _place(site, job.model)
    store.save(name, OwnFigures(text=text))


def _place(site: Site, model: str | None) -> tuple[Store[OwnFigures], str]:
    return site.records(OwnFigures, "evaluation" if model else "validation"), model or _LATEST
