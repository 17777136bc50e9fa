"""A job of every kind that a party's policy and study allow. Its sheet must be true of them all."""

from collections.abc import Iterator
from itertools import product

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import KINDS, Purpose
from ppdt_core.learning.options import (
    Match,
    Objective,
    Partition,
    Protocol,
    Pruning,
    TrainingOptions,
    under_floor,
)
from ppdt_party.oversight import rules
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.site.site import Site

# The daemon's own rules, as far as they judge the kind of job, and not the day or the table.
_RULES = (
    rules.study_allows_the_kind,
    rules.miner_is_listed,
    rules.partial_records_are_allowed,
    rules.open_matching_is_allowed,
    rules.external_validation_is_allowed,
    *rules.ON_THE_OPTIONS,
)


def jobs_of_study(site: Site, miner: str, training: Job) -> list[Job]:
    """`training` is any one of the study's. Only its options are varied."""
    return [
        job
        for options in _options(site, training.partition)
        for job in _variants(training.model_copy(update={"training": options}))
        if _is_allowed(site, job, miner)
    ]


def uses_of_model(site: Site, miner: str, training: Job) -> list[Job]:
    if not training.kind.stores_model:
        return []
    return [job for job in _variants(training) if job.uses_model and _is_allowed(site, job, miner)]


def _options(site: Site, partition: Partition) -> Iterator[TrainingOptions]:
    """Each kind of model that the site's outcome admits, under the lowest floor that can hold."""
    policy, dataset = site.policy, site.tables.training()
    table = dataset.outline if dataset and dataset.label else None
    kinds = []
    if table is None or table.can_have_classes:
        pruning = Pruning.RAISE if policy.subtree_raising else Pruning.REPLACE
        kinds += [TrainingOptions(pruning=pruning), TrainingOptions(boost=1)]
        if partition is Partition.VERTICAL and Protocol.COMMUTATIVE in policy.protocols:
            kinds.append(TrainingOptions(pruning=pruning, protocol=Protocol.COMMUTATIVE))
    if table is None or table.outcome:
        kinds.append(TrainingOptions(boost=1, objective=Objective.REGRESSION))
    return (under_floor(options, policy.min_branch) for options in kinds)


def _variants(training: Job) -> Iterator[Job]:
    """Every kind of job with these options, with each of its flags and each way of matching."""
    options, is_vertical = training.training, training.partition is Partition.VERTICAL
    matches = [Match.OPEN] if options.protocol is Protocol.COMMUTATIVE else list(Match)
    for purpose, kind in KINDS.items():
        flags = [flag for flag in kind.flags if isinstance(getattr(training, flag), bool)]
        ways = matches if kind.aligns_rows and is_vertical else [options.match]
        for match, *values in product(ways, *[(False, True)] * len(flags)):
            matched = options.model_copy(update={"match": match})
            changes = dict(zip(flags, values, strict=True))
            job = training.model_copy(update={"purpose": purpose, "training": matched, **changes})
            yield job
            if "new_sites" in kind.flags and not is_vertical:
                yield job.model_copy(update={"new_sites": job.parties[-1:]})


def _is_allowed(site: Site, job: Job, miner: str) -> bool:
    is_vertical = job.partition is Partition.VERTICAL
    if job.by_site and (is_vertical or (site.has_table and not site.policy.by_site)):
        return False
    if job.purpose is Purpose.IMPORTANCE and not (is_vertical and job.training.boost):
        return False
    if job.kind.summarises_rows:  # A study has a few descriptions besides its runs.
        if is_vertical:
            return False
    elif job.kind.quota and Quotas(site).limit(job.kind.quota) == 0:
        return False
    return not any(rule(rules.Case(site, job, miner)) for rule in _RULES)
