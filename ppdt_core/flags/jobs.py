"""The flags with which both programs name a job and choose the form of its output."""

from typing import Annotated

import typer

from ppdt_core.jobs.job import DEFAULT_FOLDS
from ppdt_core.limits import MAX_FOLDS

FORMAT = typer.Option("--format", help="The form of the output.")
MODEL = typer.Option(metavar="NAME", help="The model's name.", show_default=False)

Folds = Annotated[
    int | None,
    typer.Option(
        min=2,
        max=MAX_FOLDS,
        metavar="K",
        help=f"Cross-validate in K folds. `validate` uses {DEFAULT_FOLDS} by default.",
        show_default=False,
    ),
]
BySite = Annotated[
    bool, typer.Option("--by-site", help="Validate by leaving out one horizontal site at a time.")
]
