"""The flags with which both programs' `predict` asks for reasons."""

from typing import Annotated

import typer

ExplainFlag = Annotated[bool, typer.Option("--explain", help="Add each record's reasons.")]
TowardsFlag = Annotated[
    str | None,
    typer.Option(
        "--towards",
        metavar="CLASS",
        help="Explain towards this class, with what pushes towards it first. "
        "A regression takes higher or lower.",
    ),
]
