"""What a miner is told of a model's versions, so that it can choose one that all have released."""

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import RefusedError
from ppdt_core.jobs.job import checked_name
from ppdt_core.jobs.kinds import KINDS
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.outlet import record_reply
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.oversight.study_approval import StudyApproval
from ppdt_party.site.site import Site

_RULES_ON_MODELS = [
    rule
    for kind in KINDS.values()
    if kind.uses_model or kind.stores_model
    for rule in kind.miner_rules
]


class ReleaseDesk:
    """An open session asks before each batch, so the ledger has only answers that changed."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._last: dict[tuple[str, str], wire.Releases] = {}

    def answer(self, site: Site, miner: str, asked: wire.Trainings) -> wire.Releases:
        """Gives: the miner, the runs that trained the versions it knows of.

        Learns: the miner, which of those this party keeps, and for what it has released each.
        """
        _require_entitled(site, miner)
        model, signoff = checked_name(asked.model, "model"), SignOff(site)
        kept = [each for each in site.models.headings(model) if each.run in asked.runs]
        reply = wire.Releases(
            by_run={
                each.run: wire.Release(
                    uses=signoff.allowed_uses(model, each.identity),
                    taken_back=signoff.is_withdrawn(model)
                    or signoff.is_taken_back(model, each.identity),
                )
                for each in kept
            }
        )
        key = miner, model if site.models.has(model) else ""  # or guessed names would fill memory
        if self._last.get(key) != reply:
            facts = {"to": miner, "model": model, "bytes": reply.ByteSize()}
            record_reply(self._ledger, catalogue.general.STATUS, "releases", **facts)
            self._last[key] = reply
        return reply


def _require_entitled(site: Site, miner: str) -> None:
    is_listed = any(miner in site.policy.miners(rule) for rule in _RULES_ON_MODELS)
    is_agreed = site.study is None or StudyApproval(site).standing(of_table=False).allows_jobs
    if not (is_listed and is_agreed):
        raise RefusedError(
            f"{site.name} allows {miner} no use of its models at present.",
            fix=f"{site.name}'s steward can see why with `ppdt-party check`.",
            shareable=True,
        )
