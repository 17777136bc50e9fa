"""Lets commands share a group of flags, which Typer has no way to say."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees a dataclass parameter as its fields, and the command gets the instance."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            groups[name] = group
            flat += inspect.signature(group).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def regrouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    # Keyword-only, so that a required flag may follow one with a default.
    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    regrouped.__signature__ = signature  # type: ignore[attr-defined]
    return regrouped
