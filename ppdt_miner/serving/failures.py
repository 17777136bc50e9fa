"""How a failure is told to the caller, and to the log."""

import logging
import traceback
from http import HTTPStatus

from fastapi import Response

from ppdt_core.errors import (
    BusyError,
    DeadlineError,
    PartyLostError,
    PpdtError,
    QuotaError,
    RefusedError,
)
from ppdt_core.model.aims import NoSuchAimError
from ppdt_miner.serving.messages import Failure, RequestError

log = logging.getLogger(__name__)

# The first kind that fits decides. Any other is a party's fault with its table or its piece.
_STATUSES = (
    (NoSuchAimError, HTTPStatus.UNPROCESSABLE_ENTITY),
    (BusyError, HTTPStatus.SERVICE_UNAVAILABLE),
    (QuotaError, HTTPStatus.TOO_MANY_REQUESTS),
    (RefusedError, HTTPStatus.FORBIDDEN),
    (DeadlineError, HTTPStatus.GATEWAY_TIMEOUT),
    (PartyLostError, HTTPStatus.SERVICE_UNAVAILABLE),
)
_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


class Failures:
    def __init__(self) -> None:
        self._last_logged = ""

    def reply_to(self, error: Exception) -> Response:
        if not isinstance(error, PpdtError):
            # Its message is left out, since that may quote a record.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("A request ended in %s, which is a bug:\n%s", type(error).__name__, frames)
            error = RequestError(
                HTTPStatus.INTERNAL_SERVER_ERROR,
                "The server has a bug.",
                fix="Report it with the server's log.",
            )
        status = _status_of(error)
        if not isinstance(error, RequestError | NoSuchAimError):  # These quote the request.
            self.note(error)
        body = Failure(cause=error.cause, fix=error.fix).model_dump_json()
        return Response(body, status, _HEADERS.get(status), "application/json")

    def note(self, error: PpdtError) -> None:
        """An outage is logged once, and not for each request that it fails."""
        if str(error) != self._last_logged:
            self._last_logged = str(error)
            log.warning("%s", self._last_logged)

    def note_success(self) -> None:
        if self._last_logged:
            self._last_logged = ""
            log.info("Requests are answered again.")


def _status_of(error: PpdtError) -> HTTPStatus:
    if isinstance(error, RequestError):
        return error.status
    fitting = (status for kind, status in _STATUSES if isinstance(error, kind))
    return next(fitting, HTTPStatus.BAD_GATEWAY)
