"""Both programs' commands and flags, as plain records.

They are read from the commands' signatures, so neither the terminal nor Typer's version matters.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import EnumType
from functools import cache
from typing import Any, get_args, get_origin

import typer
from typer.models import ArgumentInfo, OptionInfo

from ppdt_miner.cli.commands import app as miner_app
from ppdt_party.cli.commands import app as party_app


@dataclass(frozen=True)
class Flag:
    name: str
    value: str  # what follows the name, such as N or text|json
    text: str
    default: str
    panel: str  # its heading in --help
    is_required: bool
    is_repeatable: bool

    @property
    def usage(self) -> str:
        return f"{self.name} {self.value}".strip() + ("..." if self.is_repeatable else "")


@dataclass(frozen=True)
class Command:
    program: str
    name: str
    text: str
    arguments: tuple[str, ...]
    flags: tuple[Flag, ...]


@cache
def all_commands() -> list[Command]:
    apps = {"ppdt-miner": miner_app, "ppdt-party": party_app}
    return [_command(program, each) for program, app in apps.items() for each in _functions(app)]


def _functions(app: typer.Typer) -> Iterator[Callable[..., Any]]:
    yield from (each.callback for each in app.registered_commands if each.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            yield from _functions(group.typer_instance)


def _command(program: str, function: Callable[..., Any]) -> Command:
    arguments, flags = [], []
    for parameter in inspect.signature(function).parameters.values():
        kind, declared = get_args(parameter.annotation)
        if isinstance(declared, ArgumentInfo):
            arguments.append(declared.metavar or parameter.name.upper())
        elif not declared.hidden:
            flags.append(_flag(parameter, kind, declared))
    text = " ".join((function.__doc__ or "").split())
    return Command(program, function.__name__, text, tuple(arguments), tuple(flags))


def _flag(parameter: inspect.Parameter, kind: Any, option: OptionInfo) -> Flag:
    forms = (kind, *get_args(kind))
    choices: Any = next((each for each in forms if isinstance(each, EnumType)), ())
    # Within `Annotated`, Typer keeps a flag's stated name where a default would otherwise be.
    stated = option.default if isinstance(option.default, str) else None
    is_required = parameter.default is parameter.empty
    return Flag(
        name=stated or "--" + parameter.name.replace("_", "-"),
        value=option.metavar or "|".join(choices),
        text=option.help or "",
        default="" if is_required else str(parameter.default or ""),
        panel=option.rich_help_panel or "",
        is_required=is_required,
        is_repeatable=any(get_origin(each) is list for each in forms),
    )
