"""The JSON of requests and replies. OpenAPI describes these classes."""

import math
from collections.abc import Iterator
from http import HTTPStatus
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SkipValidation,
    ValidationError,
    WithJsonSchema,
)

from ppdt_core.errors import PpdtError
from ppdt_core.exports.predictions import Predictions
from ppdt_core.limits import MAX_HTTP_RECORDS
from ppdt_miner.records import Record

_EXAMPLE = 'Send JSON such as {"records": [{"id": "c17"}], "explain": false}.'
_RECORD_FAULTS = {
    "id": "its id must be text or a whole number",
    "party": "its party must be a name",
    "values": "its values must be an object of text, numbers, booleans and nulls",
}


class RequestError(PpdtError):
    """A request that is refused as a whole, before any party hears of it."""

    def __init__(self, status: HTTPStatus, cause: str, *, fix: str) -> None:
        super().__init__(cause, fix=fix)
        self.status = status


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class AskedRecord(_Strict):
    id: str | int | None = Field(
        default=None, description="Its ID at the parties. It is sent back."
    )
    party: str | None = Field(default=None, description="The party that is to get the values.")
    values: dict[str, str | int | float | bool | None] | None = Field(
        default=None,
        description="Raw cells by column, in place of that party's row. Null is missing.",
    )


class PredictRequest(_Strict):
    # Each record is checked later and alone, so that a bad one costs the others nothing.
    records: list[Annotated[SkipValidation[Any], WithJsonSchema(AskedRecord.model_json_schema())]]
    explain: bool | str | None = Field(
        default=False,
        description="The class towards which effects count, or true for the predicted one.",
    )


class Reason(BaseModel):
    column: str
    effect: float | None = Field(
        description="In log odds, or the outcome's unit. Null in one tree."
    )
    condition: str | None = Field(
        default=None, description="In one tree, what was true of the column."
    )


class Prediction(BaseModel):
    id: str | int | None
    status: str = Field(description="`ok`, whose columns it was scored without, or why it was not.")
    predicted: str | float | None = Field(description="The class or number. Null if not scored.")
    probabilities: dict[str, float] | None = Field(
        default=None, description="A regression has none."
    )
    reasons: list[Reason] | None = Field(
        default=None, description="With `explain`. Adverse ones first."
    )


class PredictReply(BaseModel):
    predictions: list[Prediction] = Field(description="One for each record, in the same order.")
    version: int | None = Field(default=None, description="Of the model at the parties.")


class Failure(BaseModel):
    cause: str
    fix: str


class Health(BaseModel):
    healthy: bool


def read_request(body: bytes) -> PredictRequest:
    try:
        request = PredictRequest.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        if first["type"] == "json_invalid":
            raise RequestError(HTTPStatus.BAD_REQUEST, f"{first['msg']}.", fix=_EXAMPLE) from None
        place = f"The request's {first['loc'][0]!r:.40}" if first["loc"] else "The request"
        cause = f"{place} is wrong: {first['msg']}."
        raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, cause, fix=_EXAMPLE) from None
    if len(request.records) > MAX_HTTP_RECORDS:
        raise RequestError(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"The request has more than {MAX_HTTP_RECORDS:,} records, the limit.",
            fix="Send them in several requests.",
        )
    return request


def read_record(content: object) -> Record | Prediction:
    """The record, or else the reply that says what is wrong with it."""
    try:
        asked = AskedRecord.model_validate(content)
    except ValidationError as error:
        place = error.errors(include_input=False)[0]["loc"]
        fault = "it must be an object with no other keys than id, party and values"
        return _bad(content, _RECORD_FAULTS.get(str(place[0]), fault) if place else fault)
    if asked.id is None and asked.values is None:
        return _bad(content, "it has no id and no values")
    for column, cell in (asked.values or {}).items():
        if isinstance(cell, float) and not math.isfinite(cell):
            return _bad(content, f"{column!r:.60} is not finite; a missing value is null")
    return Record(asked.id, asked.party, asked.values)


def _bad(content: object, fault: str) -> Prediction:
    given = content.get("id") if isinstance(content, dict) else None
    known = given if type(given) in (str, int) else None
    return Prediction(id=known, status=f"bad record: {fault}", predicted=None)


def replies_to(records: list[Record], found: Predictions) -> Iterator[Prediction]:
    probabilities = found.probabilities.tolist()
    for place, (record, predicted) in enumerate(zip(records, found.predicted, strict=True)):
        reply = Prediction(id=record.id, status=found.statuses[place], predicted=predicted)
        if predicted is not None and found.classes:
            reply.probabilities = dict(zip(found.classes, probabilities[place], strict=True))
        if found.effects and (reasons := found.effects[place]) is not None:
            reply.reasons = [Reason.model_validate(each.as_json()) for each in reasons]
        yield reply
