"""What both command lines do alike: one place turns a failure into a message and a status."""

import io
import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from ppdt_core.errors import ConfigError, PpdtError
from ppdt_core.release import print_version
from ppdt_core.text import printable

# Also the README's opening and the package's description. A test holds the three together.
_PURPOSE = (
    "Train decision trees and boosted trees across organisations that may not pool their data."
)


def new_app(role: str) -> typer.Typer:
    # Rich's tracebacks would print local variables, which can hold rows and keys.
    return typer.Typer(
        help=f"{_PURPOSE}\n\n{role}",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def command_line(*words: str | Path) -> str:
    """A command that can be pasted into a shell, whatever its paths are called."""
    return shlex.join(
        f"./{word}" if isinstance(word, Path) and str(word).startswith("-") else str(word)
        for word in words
    )


def run_app(app: typer.Typer, name: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or a pipe gets UTF-8 whatever the locale says, since other programs will read it.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    _add_version_flag(app, name)
    try:
        app(prog_name=name)
    except PpdtError as error:
        _fail(error)
    except OSError as error:
        if error.filename is None:
            raise
        cause = f"Cannot use {os.fsdecode(error.filename)}: {error.strerror}."
        _fail(ConfigError(cause, fix="Check the path and its permissions."))


def _add_version_flag(app: typer.Typer, name: str) -> None:
    def answer(is_asked: bool) -> None:
        if is_asked:
            print_version(name)
            raise typer.Exit

    flag = typer.Option("--version", callback=answer, is_eager=True, help="Print the version.")

    @app.callback()
    def take_flag(_: Annotated[bool, flag] = False) -> None:
        pass


def _fail(error: PpdtError) -> NoReturn:
    for each in error.parts:
        for heading, text in zip(each.headings, (each.cause, each.fix), strict=True):
            say(f"{heading}: {text}")
    sys.exit(error.exit_status)
