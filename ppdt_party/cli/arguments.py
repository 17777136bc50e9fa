"""Command-line arguments that most of the steward's commands take."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path, typer.Argument(metavar="party.yaml", show_default=False)]
ModelName = Annotated[str, typer.Argument(metavar="MODEL", show_default=False)]
Version = Annotated[
    int | None,
    typer.Option("--version", min=1, metavar="N", help="Act on this version of the model only."),
]
