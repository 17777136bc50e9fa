"""The socket that --listen asks for."""

import socket

from ppdt_core.errors import ConfigError
from ppdt_core.net.config import checked_address
from ppdt_core.net.relay.proxy import host_and_port


def checked_listen(address: str) -> str:
    try:
        return checked_address(address)
    except ValueError:
        raise ConfigError(
            f"--listen {address} is not an address.", fix="Give HOST:PORT, such as 127.0.0.1:8443."
        ) from None


def listen_on(address: str, *, backlog: int | None = None) -> socket.socket:
    host, port = host_and_port(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server(
            (host, port), family=family, backlog=backlog, dualstack_ipv6=host == "::"
        )
    except (OSError, ValueError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise ConfigError(
            f"Cannot listen on {address}: {reason}.",
            fix="Give --listen an address of this machine and a free port. One below 1024 needs "
            "a privilege, or to be forwarded to a higher one.",
        ) from None
