"""What every request must pass before it is looked at."""

import asyncio
from http import HTTPStatus

from fastapi import Request
from starlette.requests import ClientDisconnect

from ppdt_core.limits import MAX_HTTP_BYTES
from ppdt_miner.serving.access import Access
from ppdt_miner.serving.messages import RequestError

_SECONDS_FOR_A_BODY = 30


def require_host(request: Request, access: Access) -> None:
    if not access.admits_host(request.headers.get("host", "")):
        raise RequestError(
            HTTPStatus.FORBIDDEN,
            "Without a token, the server answers only to localhost and loopback addresses.",
            fix="Call it by one of those, or start it with a token.",
        )


def require_caller(request: Request, access: Access) -> None:
    require_host(request, access)
    if not access.admits_bearer(request.headers.get("authorization", "")):
        raise RequestError(
            HTTPStatus.UNAUTHORIZED,
            "The token is missing or wrong.",
            fix="Send the header Authorization: Bearer TOKEN.",
        )


async def json_body(request: Request) -> bytes:
    # A browser sends this type to another site only if that site agrees, and this one never does.
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/json":
        raise RequestError(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            "The request is not declared to be JSON.",
            fix="Send the header Content-Type: application/json.",
        )
    _require_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with asyncio.timeout(_SECONDS_FOR_A_BODY):
            async for chunk in request.stream():
                body += chunk
                _require_size(len(body))
    except (TimeoutError, ClientDisconnect):
        raise RequestError(
            HTTPStatus.REQUEST_TIMEOUT,
            f"The request did not arrive whole within {_SECONDS_FOR_A_BODY} seconds.",
            fix="Send it again.",
        ) from None
    return bytes(body)


def _require_size(size: int) -> None:
    if size > MAX_HTTP_BYTES:
        raise RequestError(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"The request has more than {MAX_HTTP_BYTES:,} bytes, the limit.",
            fix="Send its records in several requests.",
        )
