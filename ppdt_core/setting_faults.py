"""Pydantic's findings about a user's settings, in the words of the file that the user wrote."""

from collections.abc import Iterator, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

Place = tuple[str | int, ...]

_COMPLAINTS = {"extra_forbidden": "unknown key", "missing": "this key is required"}
# What is allowed, by the type of the error. The braces are filled from the error's context.
_ALLOWED = {
    **dict.fromkeys(["model_type", "dict_type"], "keys with values"),
    **dict.fromkeys(["tuple_type", "list_type"], "a list such as [a, b]"),
    **dict.fromkeys(["literal_error", "enum"], "{expected}"),
    **dict.fromkeys(["bool_type", "bool_parsing"], "true or false"),
    **dict.fromkeys(["int_type", "int_parsing", "int_from_float"], "a whole number"),
    **dict.fromkeys(["float_type", "float_parsing", "finite_number"], "a finite number"),
    **dict.fromkeys(["byte_size", "byte_size_unit"], "a size such as 4GB"),
    **dict.fromkeys(
        ["date_type", "date_from_datetime_parsing", "date_from_datetime_inexact"],
        "a date such as 2030-12-31",
    ),
    "string_type": "one word or text",
    "string_too_short": "some text",
    "path_type": "a path",
    "greater_than": "a number greater than {gt}",
    "greater_than_equal": "a number greater than or equal to {ge}",
    "less_than": "a number less than {lt}",
    "less_than_equal": "a number less than or equal to {le}",
    "too_short": "{min_length} or more entries",
    "too_long": "at most {max_length} entries",
}


def faults_in_words(kind: type[BaseModel], error: ValidationError) -> list[str]:
    """One for each faulty setting. A setting that may take several forms is told them all."""
    by_place: dict[Place, list[Any]] = {}
    for fault in error.errors():
        # A default that depends on a faulty field is no fault of its own.
        if fault["type"] != "default_factory_not_called":
            by_place.setdefault(tuple(_keys_along(kind, fault["loc"])), []).append(fault)
    # A fault inside a setting shows which form was meant, and explains why a list came out short.
    enclosing = {place[:depth] for place in by_place for depth in range(len(place))}
    return [_words(place, faults) for place, faults in by_place.items() if place not in enclosing]


def _words(place: Place, faults: Sequence[Any]) -> str:
    if others := [fault for fault in faults if fault["type"] not in _ALLOWED]:
        stated = others[0]["msg"].removeprefix("Value error, ")
        message = _COMPLAINTS.get(others[0]["type"], stated)
        if others[0]["type"] == "missing" and isinstance(place[-1], int):
            place, message = place[:-1], "the list is too short"
    else:
        forms = (_ALLOWED[fault["type"]].format_map(fault.get("ctx", {})) for fault in faults)
        message = f"expected {', or '.join(dict.fromkeys(forms))}"
    return f"{'.'.join(map(str, place))}: {message}" if place else message


def _keys_along(kind: Any, location: Place) -> Iterator[str | int]:
    """Pydantic's location also names the member of each union that it tried, and marks a key."""
    parts = iter(location)
    for part in parts:
        forms = list(_forms_of(kind))
        key = next(parts, None) if len(forms) > 1 else part
        if key is None or key == "[key]":
            return
        yield key
        kind = next(filter(None, (_type_under(form, key) for form in forms)), None)


def _forms_of(kind: Any) -> Iterator[Any]:
    """The members of a union other than None, or else the one type."""
    if get_origin(kind) is Annotated:
        yield from _forms_of(get_args(kind)[0])
    elif get_origin(kind) in (Union, UnionType):
        for member in get_args(kind):
            yield from _forms_of(member)
    elif kind is not NoneType:
        yield kind


def _type_under(kind: Any, key: str | int) -> Any:
    if get_origin(kind) is dict:
        return get_args(kind)[1]
    if get_origin(kind) in (tuple, list):
        return get_args(kind)[0] if isinstance(key, int) else None
    fields = getattr(kind, "model_fields", {}).items()
    return next((field.annotation for name, field in fields if key in (name, field.alias)), None)
