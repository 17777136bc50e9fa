"""The flags with which both programs' `predict` asks for reasons."""

from typing import Annotated

import typer

ExplainFlag = Annotated[bool, typer.Option("--explain", help="Add each record's reasons.")]
TowardsFlag = Annotated[
    str | None,
    typer.Option(
        "--towards",
        metavar="CLASS",
        help="Give the reasons that push towards this class first. A regression takes `higher` "
        "or `lower`.",
    ),
]
