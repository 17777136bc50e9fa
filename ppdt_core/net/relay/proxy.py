"""A TCP connection to the relay, through the HTTP proxy that the environment names, if any."""

import asyncio
import socket
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from python_socks import ProxyConnectionError, ProxyError, ProxyType
from python_socks.async_.asyncio import Proxy

_PROXY_PORT = 80


class ProxyFaultError(ConnectionError):
    """Other parties may be told its words, so they name neither the proxy nor the credentials."""


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def has_proxy(address: str) -> bool:
    return "https" in getproxies_environment() and not proxy_bypass_environment(address)


async def connect(address: str) -> socket.socket:
    host, port = host_and_port(address)
    if not has_proxy(address):
        return await _connect_directly(host, port)
    try:
        return await _proxy(getproxies_environment()["https"]).connect(host, port)
    except ProxyConnectionError:
        raise ProxyFaultError("the proxy itself cannot be reached") from None
    except ProxyError as error:
        status = f"HTTP status {error.error_code}" if error.error_code else "no HTTP status"
        raise ProxyFaultError(f"the proxy answers with {status}") from None


def _proxy(setting: str) -> Proxy:
    """As curl does, this takes a setting without a scheme for an HTTP proxy."""
    try:
        url = urlsplit(setting if "://" in setting else f"http://{setting}")
        port = url.port or _PROXY_PORT
    except ValueError:  # whose words may quote the password
        url = None
    if (
        not url
        or url.scheme != "http"
        or not url.hostname
        or "@" in url.path + url.fragment + url.query
    ):
        raise ProxyFaultError(
            "https_proxy is not of the form http://[USER:PASSWORD@]HOST:PORT, with any "
            "punctuation in the password percent-encoded"
        )
    credentials = unquote(url.username or ""), unquote(url.password or "")
    return Proxy(ProxyType.HTTP, url.hostname, port, *credentials)


async def _connect_directly(host: str, port: int) -> socket.socket:
    loop = asyncio.get_running_loop()
    transport, _ = await loop.create_connection(asyncio.Protocol, host, port)
    try:  # The loop has tried each of the host's addresses, and its transport is no longer needed.
        return socket.socket(fileno=socket.dup(transport.get_extra_info("socket").fileno()))
    finally:
        transport.abort()
