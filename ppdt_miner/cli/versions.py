"""The analyst's view of a model's versions."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from ppdt_core.errors import ConfigError
from ppdt_core.flags.jobs import FORMAT
from ppdt_core.jobs.kinds import Use
from ppdt_core.output import DataFormat
from ppdt_core.terminal import say
from ppdt_miner.cli import flags
from ppdt_miner.client import Miner
from ppdt_miner.versions import USES

_NEWEST = "newest"


def versions(
    topology_file: flags.TopologyFile,
    model: flags.Model,
    serve: Annotated[
        str | None,
        typer.Option(metavar="N|newest", help="Go back to version N, or follow the newest again."),
    ] = None,
    form: Annotated[DataFormat, FORMAT] = DataFormat.TEXT,
) -> None:
    """List a model's versions, and who has yet to release each."""
    miner = Miner(topology_file)
    if serve is not None:
        miner.serve_version(model, None if serve == _NEWEST else _number(serve))
    found = miner.versions(model)
    if form is DataFormat.JSON:
        print(json.dumps(list(map(asdict, found)), indent=1), flush=True)
    else:
        for each in found:
            print(
                f"Version {each.number}", *(f"  {use}: {each.state(use)}" for use in USES), sep="\n"
            )
    for problem in dict.fromkeys(why for each in found for why in each.unanswered.values()):
        say(f"Warning: {problem}")
    if serve not in (None, _NEWEST):
        say(f"No later version will serve until you give --serve {_NEWEST}.")


def announced(miner: Miner, model: str, version: int | None, *uses: Use) -> int:
    """The version that a command will use. It is named unless it is the model's only one."""
    number = version or miner.serving_version(model, *uses)
    newest = miner.newest_version(model)
    if number < newest and not version:
        say(f"Using version {number} of {model}. `ppdt-miner versions` says why not {newest}.")
    elif newest > 1:
        say(f"Using version {number} of {model}.")
    return number


def _number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 10):
        raise ConfigError(
            f"--serve cannot be {text[:40]!r}.", fix=f"Give a version's number, or {_NEWEST}."
        )
    return int(text)
