"""Who is calling, and what a caller may be told of a failure."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import grpc
from cryptography import x509

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import (
    AwaitingApprovalError,
    ConfigError,
    PartyLostError,
    PpdtError,
    RefusedError,
)
from ppdt_core.net.channels import FAILURE_KEY, failure_to_wire
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.diagnosis import names_in
from ppdt_core.net.trust import Trust, dns_names
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.outlet import record_reply

log = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Any, Any]
Chain = list[x509.Certificate]


class Callers:
    """TLS proves that a caller has a trusted certificate. This says whose it is."""

    def __init__(self, config: PartyConfig) -> None:
        self._me, self._own = config.name, Trust.of(config)
        self.miners = list(map(Trust.of, config.miners))
        self.parties = list(map(Trust.of, config.peers))
        names = [each.dns_name for each in (self._own, *self.miners, *self.parties)]
        if len(set(names)) < len(names):
            raise ConfigError(
                "One dns_name is listed for two parties or miners.",
                fix="Each party and miner needs a certificate of its own.",
            )

    def trusted(self) -> bytes:
        """With its own certificate, for health checks. That one has no role."""
        return b"".join(each.roots() for each in (self._own, *self.miners, *self.parties))

    def miner(self, context: Context) -> str:
        return self._required(context, self.miners, "a miner")

    def party(self, context: Context) -> str:
        return self._required(context, self.parties, "a party")

    def still_trusts(self, name: str, shown: Chain, *, as_miner: bool = False) -> bool:
        """Whether a run may go on with somebody who showed this chain, if any yet, at its start.

        A connection keeps the certificate that it began with. So a renewed one stands for it.
        """
        return any(
            not shown
            or each.accepts(*shown)
            or any(pinned.public_key() == shown[0].public_key() for pinned in each.pinned)
            for each in (self.miners if as_miner else self.parties)
            if each.name == name
        )

    @asynccontextmanager
    async def answering(
        self, ledger: Ledger, context: Context, run: str = ""
    ) -> AsyncIterator[None]:
        try:
            yield
        except Exception as error:
            failure = self.tell_of(ledger, error, context, run)
            codes = grpc.StatusCode
            refused = failure.exit_status == RefusedError.exit_status
            code = codes.PERMISSION_DENIED if refused else codes.FAILED_PRECONDITION
            await context.abort(code, failure.cause, ((FAILURE_KEY, failure.SerializeToString()),))

    def tell_of(self, ledger: Ledger, error: Exception, context: Context, run: str) -> wire.Failure:
        """Log a failure in full. Record and return only what is safe to tell the caller.

        An error's own words leave only if it was raised as `shareable`. No code checks those words.
        """
        me = self._me
        if isinstance(error, PpdtError):
            is_waiting = isinstance(error, AwaitingApprovalError)
            log.log(logging.INFO if is_waiting else logging.WARNING, "%s", error)
            told = error
            if not error.shareable:
                told = type(error)(
                    f"{me} cannot use its table or its files.",
                    fix=f"Ask {me}'s steward: the daemon's log has the cause.",
                )
                told.uncharged = error.is_uncharged
        else:
            log.error("Unexpected failure.", exc_info=error)
            problem = (
                "ran out of memory" if isinstance(error, MemoryError) else "failed unexpectedly"
            )
            told = PartyLostError(f"{me} {problem}.", fix=f"{me}'s log has the details.")
        failure = failure_to_wire(told)
        try:
            record_reply(
                ledger,
                catalogue.general.STATUS,
                _event(told),
                run=run[:32],
                to=_name(context, [*self.miners, *self.parties]) or "an unknown caller",
                cause=failure.cause,
                bytes=failure.ByteSize(),
            )
        except PpdtError as unrecorded:
            log.error("%s", unrecorded)
        return failure

    def _required(self, context: Context, among: Sequence[Trust], role: str) -> str:
        if name := _name(context, among):
            return name
        chain = chain_of(context)
        issuers = [each for each in among if chain and each.vouches_for(*chain)]
        if issuers and not any(each.dns_name in dns_names(chain[0]) for each in issuers):
            expected = " or ".join(each.dns_name for each in issuers)
            raise RefusedError(
                f"{self._me} does not know the caller as {role}: its certificate is in the name "
                f"of {names_in(chain[0])}, and its authority is trusted only for {expected}.",
                fix=f"Check `dns_name` under `peers` and `miners` in {self._me}'s party.yaml.",
                shareable=True,
            )
        raise RefusedError(
            f"{self._me} does not know the caller as {role}.",
            fix=f"Check the certificates under `peers` and `miners` in {self._me}'s party.yaml.",
            shareable=True,
        )


def _event(told: PpdtError) -> str:
    if isinstance(told, AwaitingApprovalError):
        return "waiting"
    return "refusal" if isinstance(told, RefusedError) else "failure"


def _name(context: Context, among: Sequence[Trust]) -> str | None:
    chain = chain_of(context)
    names = [each.name for each in among if chain and each.accepts(*chain)]
    return names[0] if len(names) == 1 else None


def chain_of(context: Context) -> Chain:
    """The certificate whose key the caller proved to have, then any that it sent along."""
    found = context.auth_context()
    if not (own := [*found.get("x509_pem_cert", ())][:1]):
        return []
    return x509.load_pem_x509_certificates(b"".join([*own, *found.get("x509_pem_cert_chain", ())]))
