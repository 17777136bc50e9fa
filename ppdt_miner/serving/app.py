"""The paths of the server."""

import asyncio
import time
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from ppdt_core.errors import PpdtError
from ppdt_core.limits import MAX_HTTP_BYTES, MAX_HTTP_RECORDS
from ppdt_core.model.aims import Explain
from ppdt_miner.records import Record
from ppdt_miner.serving.access import Access
from ppdt_miner.serving.failures import Failures
from ppdt_miner.serving.guard import json_body, require_caller, require_host
from ppdt_miner.serving.messages import (
    Failure,
    Health,
    Prediction,
    PredictReply,
    PredictRequest,
    read_record,
    read_request,
    replies_to,
)
from ppdt_miner.serving.metrics import Metrics
from ppdt_miner.serving.scorer import Scorer

_JSON = "application/json"
_FAILURES = {
    400: "The body is not JSON.",
    401: "The token is missing or wrong.",
    403: "A party refuses, or the model is withdrawn.",
    413: f"Over {MAX_HTTP_RECORDS:,} records or {MAX_HTTP_BYTES:,} bytes.",
    415: f"The content type is not {_JSON}.",
    422: "The request has another form, or `explain` names no class.",
    429: "A party's quota is used up.",
    502: "A party cannot use its table or its piece of the model.",
    503: "A party is down, or too many records are waiting. Try again.",
    504: "The parties did not answer in time.",
}


class _Service:
    def __init__(self, scorer: Scorer, access: Access, metrics: Metrics) -> None:
        self._scorer, self._access, self._metrics = scorer, access, metrics
        self.failures = Failures()
        self._health_check: asyncio.Task[bool] | None = None

    async def predict(self, request: Request) -> Response:
        """Score records. A bad one gets a status of its own, and the rest are scored."""
        started = time.perf_counter()
        try:
            require_caller(request, self._access)
            reply = await self._answer(await json_body(request))
            response = Response(reply.model_dump_json(exclude_unset=True), media_type=_JSON)
        except Exception as error:
            response = self.failures.reply_to(error)
        self._metrics.count_request(int(response.status_code), time.perf_counter() - started)
        return response

    async def _answer(self, body: bytes) -> PredictReply:
        asked = read_request(body)
        explain = False if asked.explain is None else asked.explain
        read = list(map(read_record, asked.records))
        records = [each for each in read if isinstance(each, Record)]
        answers, version = await self._score(records, explain)
        scored = iter(answers)
        replies = [next(scored) if isinstance(each, Record) else each for each in read]
        self._metrics.note_version(str(self._scorer.version or ""))
        self._metrics.count_records(replies)
        if version is None:
            return PredictReply(predictions=replies)
        return PredictReply(predictions=replies, version=version)

    async def _score(
        self, records: list[Record], explain: Explain
    ) -> tuple[list[Prediction], int | None]:
        """The answers, and the version at the parties that gave them."""
        if not records:
            return [], None
        found = await asyncio.wrap_future(self._scorer.submit(records, explain=explain))
        self.failures.note_success()
        return list(replies_to(records, found)), found.version

    async def health(self, request: Request) -> Response:
        """Whether records can be scored now. It needs no token, and says nothing more."""
        require_host(request, self._access)
        # Callers share one check, so that strangers cannot flood the parties through it.
        if self._health_check is None or self._health_check.done():
            self._health_check = asyncio.create_task(self._is_healthy())
        healthy = await asyncio.shield(self._health_check)
        status = HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE
        return Response(Health(healthy=healthy).model_dump_json(), status, media_type=_JSON)

    async def _is_healthy(self) -> bool:
        try:
            await asyncio.wrap_future(self._scorer.submit([]))
        except PpdtError as error:
            self.failures.note(error)
            return False
        return True

    async def metrics(self, request: Request) -> Response:
        """Requests, statuses, times, batches, the model's version and scores, for Prometheus."""
        require_caller(request, self._access)
        self._metrics.note_version(str(self._scorer.version or ""))
        return Response(self._metrics.text(), media_type=CONTENT_TYPE_LATEST)


def new_app(scorer: Scorer, access: Access, metrics: Metrics) -> FastAPI:
    # FastAPI's pages for reading OpenAPI load scripts from a CDN. They go with its own path for it.
    app = FastAPI(title="ppdt", version="1", openapi_url=None, redirect_slashes=False)
    service = _Service(scorer, access, metrics)
    guarded: dict[str, Any] = {"security": [{"token": []}]} if access.token else {}
    body = {"required": True, "content": {_JSON: {"schema": PredictRequest.model_json_schema()}}}
    app.post(
        "/predict",
        operation_id="predict",
        response_model=PredictReply,
        responses={code: {"model": Failure, "description": why} for code, why in _FAILURES.items()},
        openapi_extra=guarded | {"requestBody": body},
    )(service.predict)
    app.get(
        "/health",
        operation_id="health",
        response_model=Health,
        responses={503: {"model": Health, "description": "Records cannot be scored now."}},
    )(service.health)
    app.get(
        "/metrics", operation_id="metrics", response_class=PlainTextResponse, openapi_extra=guarded
    )(service.metrics)

    @app.get("/openapi.json", include_in_schema=False)
    async def description(request: Request) -> Response:
        require_caller(request, access)
        document = app.openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return JSONResponse(document)

    @app.exception_handler(PpdtError)
    async def refuse(_: Request, error: PpdtError) -> Response:
        return service.failures.reply_to(error)

    @app.exception_handler(HTTPException)
    async def refuse_path(_: Request, error: HTTPException) -> Response:
        fix = "Use POST /predict, or GET /health, /metrics or /openapi.json."
        failure = Failure(cause=f"{error.detail}.", fix=fix)
        return JSONResponse(failure.model_dump(), error.status_code, error.headers)

    return app
