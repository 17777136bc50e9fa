"""What an analyst can find out before a training: whether it would start, and who learns what."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ppdt_core.disclosure import plan as plans
from ppdt_core.disclosure.row import Audience
from ppdt_core.errors import PpdtError, RefusedError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.roles import roles_in
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import Partition, TrainingOptions, floor_notes, under_floor
from ppdt_core.net.trust import Trust
from ppdt_core.reports.plan_page import plan_page, sheet_text
from ppdt_core.reports.plan_sheet import Sheet
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.check import Check, inspect, profiles
from ppdt_miner.parties import Parties
from ppdt_miner.run import new_job, opened

_NOT_COMPARED = "A policy approves only the validation itself, so the columns were not compared."


def check(
    parties: Parties,
    model: str,
    options: TrainingOptions,
    *,
    folds: int | None = None,
    by_site: bool = False,
) -> Check:
    # Whether the name is taken is for `train` to say, which may be told to overwrite.
    job = new_job(parties, Purpose.TRAIN, model=model, training=options, overwrite=True)
    job = plans.as_asked(job, folds, by_site=by_site)
    _, found = inspect(parties, job)
    if not found.ok:
        return found
    schema: list[PpdtError] = []
    try:
        with opened(
            parties, new_job(parties, Purpose.CHECK, model=job.model, training=options)
        ) as run:
            run.step(Rpc.SECURE_UNION)
        found = replace(found, warnings=list(dict.fromkeys([*found.warnings, *run.warnings])))
    except PpdtError as error:
        # Every rule has passed, but a check can only use a named training's approval.
        if job.kind.has_folds and isinstance(error, RefusedError):
            return replace(found, warnings=[*found.warnings, _NOT_COMPARED])
        schema += error.parts
    return replace(found, problems={**found.problems, "schema": schema})


def plan(
    parties: Parties,
    model: str,
    options: TrainingOptions,
    *,
    folds: int | None = None,
    by_site: bool = False,
    html: bool = False,
) -> str:
    """Roles and floors come from the daemons. Without all their answers, it names nobody.

    As HTML it has a sheet for each party's privacy officer.
    """
    described, _ = profiles(parties)
    used = under_floor(options, max((each.min_branch for each in described.values()), default=1))
    training = new_job(parties, Purpose.TRAIN, model=model, training=used)
    job = plans.as_asked(training, folds, by_site=by_site)
    members, notes = {Audience.MINER: [parties.topology.miner.name]}, floor_notes(options, used)
    if plans.uses_seed(job):
        notes += [plans.seed_warning(name) for name, each in described.items() if each.seeded]
    if silent := [name for name in parties.names if name not in described]:
        notes.append(f"No answer from {', '.join(silent)}: roles and floors are not all known.")
    else:
        members |= _roles(job, described)
    topology = parties.topology
    perhaps: dict[Audience, Sequence[str]] = {
        each: job.parties for each in Audience if each not in members
    }
    if not silent and topology.study and topology.study.outcome:
        # Whoever has a column of that name has the class, whatever its party.yaml calls its label.
        owners, stated = members[Audience.DATA_PARTIES], members[Audience.CLASS_PARTIES]
        if job.partition is Partition.HORIZONTAL:
            members[Audience.CLASS_PARTIES] = owners
        else:
            perhaps[Audience.CLASS_PARTIES] = [name for name in owners if name not in stated]
    sheet = Sheet(
        job=job,
        covered=[job],
        party=None,
        members=members,
        perhaps=perhaps,
        study=topology.study,
        relay=topology.relay,
        warnings=notes,
    )
    if not html:
        certain = {each: names for each, names in members.items() if not perhaps.get(each)}
        return "\n\n".join([sheet_text(sheet), plans.annex(job, certain)])
    prints = dict(Trust.of(peer).as_reference() for peer in topology.parties)
    return plan_page([replace(sheet, party=name, fingerprints=prints) for name in job.parties])


def _roles(job: Job, described: Mapping[str, wire.Profile]) -> dict[Audience, list[str]]:
    first = next(iter(described.values()))
    holders, dealer = roles_in(job, first.holders, first.dealer)
    owners = [name for name, each in described.items() if each.has_table]
    return {
        Audience.DATA_PARTIES: owners,
        Audience.FIRST_PARTY: sorted(owners)[:1],
        Audience.CLASS_PARTIES: [name for name, each in described.items() if each.has_class],
        Audience.HOLDERS: list(holders or ()),
        Audience.DEALER: [dealer] if dealer else [],
    }
