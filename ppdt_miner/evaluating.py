"""An evaluation as the miner drives it, and which horizontal sites it asks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.stored import Shape
from ppdt_core.learning.options import Partition
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.net.config import Topology
from ppdt_miner.check import profiles
from ppdt_miner.origins import origin_of
from ppdt_miner.parties import Parties
from ppdt_miner.predicting import added_up, own_figures
from ppdt_miner.progress import Narrator, Progress
from ppdt_miner.run import Run, model_job, opened


def evaluate(
    topology: Topology,
    trainers: Sequence[str],
    model: str,
    shape: Shape,
    progress: Progress,
    *,
    sites: Sequence[str],
    by_site: bool,
) -> Evaluation:
    """The figures from scores are asked for only if every policy allows them."""
    new, absent = _new_sites(topology, shape, sites, by_site=by_site)
    with Parties(topology, [*trainers, *new]) as parties:
        withholding = [name for name, each in profiles(parties)[0].items() if not each.gives_scores]
        asked = {"scores": not withholding, "by_site": by_site, "sites": sites, "new_sites": new}
        job = model_job(parties, Purpose.EVALUATE, model, shape, **asked)
        say = Narrator(progress)
        say("Scoring the held-out rows")
        with opened(parties, job, say.percent) as run:
            found = take_steps(run, absent)
    origin = origin_of(topology, shape.parties, shape.training)
    of_model = {"model": model, "model_version": shape.number, "training_rows": shape.sizes.rows}
    found = replace(found, origin=origin.model_copy(update=of_model))
    if not withholding or shape.training.is_regression:
        return found
    withheld = (
        f"For the AUC, log loss and calibration, {' and '.join(withholding)} must list "
        f"{topology.miner.name} under policy.validate."
    )
    return replace(found, withheld=withheld)


def take_steps(run: Run, absent: Mapping[str, str]) -> Evaluation:
    """`absent` has a sentence on each site that is left out without being asked."""
    replies = run.step(Rpc.EVALUATE)
    left_out = {name: each.left_out for name, each in replies.items() if each.left_out}
    left_out |= absent
    return Evaluation.of(
        *added_up(replies.values()),
        notes=(*run.warnings, *left_out.values()),
        by_site=own_figures(replies, run.job),
        sites=tuple(
            name
            for name in run.job.sites or run.owners
            if name not in left_out and run.job.partition is Partition.HORIZONTAL
        ),
        external=tuple(name for name in run.job.new_sites if name not in left_out),
        sites_left_out=left_out,
    )


def _new_sites(
    topology: Topology, shape: Shape, sites: Sequence[str], *, by_site: bool
) -> tuple[list[str], dict[str, str]]:
    """The sites to ask that did not train the model, and why each other such site is left out.

    One that is named in `sites` is asked in any case, so that the analyst hears every refusal.
    """
    if shape.partition is Partition.VERTICAL:
        if sites or by_site:
            raise ConfigError(
                "No vertical party has rows of its own.", fix="Leave --site and --by-site out."
            )
        return [], {}
    names = [each.name for each in topology.parties]
    if unknown := [name for name in sites if name not in names]:
        raise ConfigError(
            f"The topology lists no party called {unknown[0]!r}.",
            fix=f"Choose among {', '.join(names)}.",
        )
    others = [name for name in sites or names if name not in shape.parties]
    if sites or not others:
        return others, {}
    with Parties(topology, shape.parties) as trainers, Parties(topology, others) as rest:
        described = profiles(trainers)[0] | profiles(rest)[0]
    by_choice = shape.training.without_party or ()
    dealers = {each.dealer for each in described.values()} - {*by_choice}
    new, absent = [], {}
    for name in others:
        if not (described[name].has_table if name in described else name not in dealers):
            continue
        needed = [each for each in (*shape.parties, name) if each in described]
        refusing = [each for each in needed if not described[each].allows_external]
        if name in described and not refusing:
            new.append(name)
            continue
        fact = f"{name} did not train this model, and its rows are left out."
        if name in by_choice:
            fact = f"The model was trained without {name}, whose rows are left out."
        setting = "study.allows" if topology.study else "policy"
        absent[name] = (
            f"{fact} To evaluate on them, {' and '.join(refusing)} must agree to "
            f"`external_validation: true` under `{setting}`."
            if refusing
            else f"{fact} It does not answer."
        )
    return new, absent
