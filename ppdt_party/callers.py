"""Who is calling, and what a caller may be told of a failure."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import grpc
from cryptography import x509

from ppdt_core.channels import failure_metadata
from ppdt_core.config import Contact, PartyConfig
from ppdt_core.errors import ConfigError, PartyLostError, PpdtError, RefusedError
from ppdt_core.identity import load_certificate, to_pem

log = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Any, Any]


class Callers:
    """TLS proves that a caller has a listed certificate. This says whose it is."""

    def __init__(self, config: PartyConfig) -> None:
        self._me = config.name
        self._miners, self._parties = _by_certificate(config.miners), _by_certificate(config.peers)
        if len(self._miners | self._parties) < len(config.miners) + len(config.peers):
            raise ConfigError(
                "One certificate is listed under two names.",
                fix="Each party and miner needs a certificate of its own.",
            )

    def trusted(self) -> bytes:
        return b"".join(map(to_pem, self._miners | self._parties))

    def miner(self, context: Context) -> str:
        return self._name(context, self._miners, "a miner")

    def party(self, context: Context) -> str:
        return self._name(context, self._parties, "a party")

    def _name(self, context: Context, names: dict[x509.Certificate, str], role: str) -> str:
        for pem in context.auth_context().get("x509_pem_cert", ()):
            if name := names.get(x509.load_pem_x509_certificate(pem)):
                return name
        raise RefusedError(
            f"{self._me} does not know the caller as {role}.",
            fix=f"Check the certificates under `peers` and `miners` in {self._me}'s party.yaml.",
            shareable=True,
        )


@asynccontextmanager
async def answering(me: str, context: Context) -> AsyncIterator[None]:
    """Log a call's failure in full, and tell the caller no more than is safe."""
    try:
        yield
    except PpdtError as error:
        log.warning("%s", error)
        told = error
        if not error.shareable:
            told = type(error)(
                f"{me} cannot use its table or its files.",
                fix=f"Ask {me}'s steward: the daemon's log has the cause.",
            )
    except Exception as error:
        log.exception("Unexpected failure.")
        problem = "ran out of memory" if isinstance(error, MemoryError) else "failed unexpectedly"
        told = PartyLostError(f"{me} {problem}.", fix=f"{me}'s log has the details.")
    else:
        return
    refused = isinstance(told, RefusedError)
    code = grpc.StatusCode.PERMISSION_DENIED if refused else grpc.StatusCode.FAILED_PRECONDITION
    await context.abort(code, told.cause[:1000], failure_metadata(told))


def _by_certificate(contacts: Sequence[Contact]) -> dict[x509.Certificate, str]:
    return {load_certificate(contact): contact.name for contact in contacts}
