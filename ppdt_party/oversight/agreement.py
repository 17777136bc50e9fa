"""How the parties check that all were asked the same thing, and that all consent to it."""

import hashlib
import json
import secrets
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import ConfigError, RefusedError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_party.mpc.link import Link
from ppdt_party.oversight.roster import Roster
from ppdt_party.oversight.rules import values_are_allowed
from ppdt_party.site.site import Site


class Introduction(NamedTuple):
    """What each party tells the others at the start of a run."""

    job_digest: str  # of the job and the roles, as this party has them
    has_table: bool
    has_class: bool
    has_group: bool  # only in a vertical validation
    has_relay: bool
    bars_values: bool  # only in a prediction: under `predict_values`
    min_branch: int
    min_overlap: int
    min_bin_size: int
    nonce: str
    model: str  # the identity of the training whose piece this party would use, if any
    next_version: int  # in a training, one more than this party's newest version of the model


def agree(
    link: Link,
    site: Site,
    job: Job,
    miner: str,
    *,
    has_table: bool,
    has_class: bool,
    has_group: bool = False,
    model: str = "",
) -> Roster:
    """Gives: each party, its `Introduction`. Learns: each party, everyone's.

    A miner therefore cannot give the parties different jobs, and no single file decides the roles.
    The run's identity comes from every party's nonce. The miner chooses a run's ID, but it cannot
    make an identity recur.
    """
    terms = json.dumps([job.model_dump(), miner, site.holders, site.dealer], sort_keys=True)
    own = Introduction(
        job_digest=hashlib.sha256(terms.encode()).hexdigest(),
        has_table=has_table,
        has_class=has_class,
        has_group=has_group,
        has_relay=site.has_relay,
        bars_values=job.purpose is Purpose.PREDICT and not values_are_allowed(site, miner),
        min_branch=site.policy.min_branch,
        min_overlap=site.policy.min_overlap,
        min_bin_size=site.policy.min_bin_size,
        nonce=secrets.token_hex(16),
        model=model,
        next_version=site.models.next_number(job.model) if job.kind.stores_model else 0,
    )
    told = link.tell_each_other(job.parties, catalogue.general.STATUS, own, Introduction)
    if odd := _odd_ones({party: each.job_digest for party, each in told.items()}):
        raise ConfigError(
            f"The job, the holders or the dealer differ at {odd}.",
            fix="Give `holders` and `dealer` the same values in every party.yaml.",
            shareable=True,
        )
    if odd := _odd_ones({name: told[name].model for name in job.trainers if told[name].has_table}):
        raise another_run(job.model, odd)
    link.is_relayed = any(each.has_relay for each in told.values())
    nonces = "".join(each.nonce for each in told.values())
    return Roster(
        identity=hashlib.sha256(nonces.encode()).hexdigest()[:48],
        owners=tuple(party for party, each in told.items() if each.has_table),
        class_parties=tuple(party for party, each in told.items() if each.has_class),
        group_parties=tuple(party for party, each in told.items() if each.has_group),
        new_version=max(job.model_version, *(each.next_version for each in told.values())),
        barring_values=tuple(party for party, each in told.items() if each.bars_values),
        floor=max(each.min_branch for each in told.values()),
        min_bin_size=max(each.min_bin_size for each in told.values()),
        least_overlap=max((each.min_overlap, party) for party, each in told.items()),
    )


def consent(
    link: Link, parties: Sequence[str], asked: object = None, *, untold: Collection[str] = ()
) -> None:
    """Gives: each party, its word to go on and a digest of what it was `asked`. Learns: each, all.

    A party that has refused, or was not asked, sends nothing, so no other gets past this. The
    `untold` parties must not learn what was asked, so they give and get only the word.
    """
    whole, bare = (hashlib.sha256(json.dumps(each).encode()).hexdigest() for each in (asked, None))
    peers = [party for party in parties if party != link.me]
    digests = {peer: bare if peer in untold or link.me in untold else whole for peer in peers}
    for peer, digest in digests.items():
        link.tell([peer], catalogue.general.STATUS, digest)
    if {peer: link.learn(peer, catalogue.general.STATUS, str) for peer in peers} != digests:
        raise RefusedError(
            "The parties were asked for different steps, or about different records.",
            fix="Start a new run.",
            shareable=True,
        )


def another_run(model: str, where: str) -> ConfigError:
    return ConfigError(
        f"The model {model} at {where} is from another run than the miner's.",
        fix="Train it again with --overwrite, or restore the files of one run.",
        shareable=True,
    )


def _odd_ones(told: dict[str, str]) -> str:
    """The names of the parties that differ from the majority."""
    values = list(told.values())
    usual = max(values, key=values.count, default=None)
    return ", ".join(party for party, value in told.items() if value != usual)
