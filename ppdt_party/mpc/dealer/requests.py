"""Telling the dealer of a computation: its name, its public arguments and its arrays' shapes."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, NamedTuple, get_type_hints

import numpy as np

from ppdt_core.settings import adapter
from ppdt_party.mpc.link import out_of_step
from ppdt_party.mpc.sharing.engine import COMPUTATIONS, Engine
from ppdt_party.mpc.sharing.shares import Octets, Residues, Shared, Shares, XorShares

_KINDS: dict[str, Callable[[Any], Shared]] = {k.__name__: k for k in (Shares, XorShares, Octets)}
# To inspect a function takes longer than a small computation does.
_signature, _type_hints = cache(inspect.signature), cache(get_type_hints)


class Outline(NamedTuple):
    """The type and shape of an array or of shares, without any of its entries."""

    kind: Literal["ndarray", "Shares", "XorShares", "Octets", "Residues"]
    word: Literal["uint8", "uint16", "uint32", "uint64", "float64"]
    shape: tuple[int, ...]
    modulus: int = 0


class Argument(NamedTuple):
    """Arrays and shares are `hidden` behind their outlines. Any other value is `public`."""

    hidden: list[Outline] | Outline | None
    public: Any = None


class WorkRequest(NamedTuple):
    """What the first holder tells a serving dealer of one `computation`."""

    name: str
    arguments: dict[str, Argument]


DONE = WorkRequest("", {})  # the dealer may stop serving


def request_for(
    function: Callable[..., object], *arguments: object, **keywords: object
) -> WorkRequest:
    """At the first holder: describe a call. The arguments are those that follow the engine."""
    bound = _signature(function).bind(None, *arguments, **keywords)
    _engine, *given = bound.arguments.items()
    return WorkRequest(function.__qualname__, {name: _argument(value) for name, value in given})


def serve(engine: Engine, request: WorkRequest) -> None:
    """At the dealer: run the computation on stand-ins, which deals all that the holders need."""
    function = COMPUTATIONS.get(request.name)
    if function is None:
        raise out_of_step(engine.holders[0], "an unknown computation")
    types = _type_hints(function)
    arguments: dict[str, object] = {}
    for name, (hidden, public) in request.arguments.items():
        if hidden is None and public is None:
            arguments[name] = None  # It may stand for optional shares, which have no validator.
        elif hidden is None:
            arguments[name] = adapter(types[name]).validate_python(public)
        elif isinstance(hidden, list):
            arguments[name] = [_stand_in(each) for each in hidden]
        else:
            arguments[name] = _stand_in(hidden)
    function(engine, **arguments)


def _argument(value: object) -> Argument:
    if isinstance(value, list):
        return Argument([_outline(each) for each in value])
    if isinstance(value, Shared | np.ndarray):
        return Argument(_outline(value))
    return Argument(None, value)


def _outline(value: Any) -> Outline:
    kind: Any = type(value).__name__
    array = value.local if isinstance(value, Shared) else value
    word: Any = array.dtype.name
    modulus = value.modulus if isinstance(value, Residues) else 0
    return Outline(kind, word, value.shape, modulus)


def _stand_in(outline: Outline) -> object:
    if outline.kind == "ndarray":
        # A public array may hold nodes' weights, whose logarithm is taken. So it cannot be zeros.
        return np.ones(outline.shape, outline.word)
    local = np.zeros(outline.shape, outline.word)
    if outline.kind == "Residues":
        return Residues(local, outline.modulus)
    return _KINDS[outline.kind](local)
