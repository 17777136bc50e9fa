"""Parameters that several commands take. In a group, each field is a flag."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ppdt_core.errors import ConfigError
from ppdt_core.exports.sql.dialects import DEFAULT_DIALECT, DIALECTS
from ppdt_core.flags.jobs import FORMAT, MODEL
from ppdt_core.flags.table import ReadingFlags
from ppdt_core.learning.options import (
    Partition,
)
from ppdt_core.limits import MAX_PARTIES
from ppdt_core.output import FiguresFormat, TreeFormat, require_form
from ppdt_core.settings import validated
from ppdt_core.tables.reading import PartialTableSettings, TableSettings
from ppdt_miner.exported_model import ExportedModel
from ppdt_miner.predicting import IfUnknown

_DIALECTS = ", ".join(DIALECTS)

TopologyFile = Annotated[Path, typer.Argument(metavar="topology.yaml", show_default=False)]
Model = Annotated[str, MODEL]
Version = Annotated[
    int | None,
    typer.Option(
        "--version",
        min=1,
        metavar="N",
        help="The model's version. The default is the newest that every party has released, unless "
        "`versions --serve` chose another.",
        show_default=False,
    ),
]
Figures = Annotated[FiguresFormat, FORMAT]
EachSite = Annotated[bool, typer.Option("--by-site", help="Also give each site's own figures.")]
Sites = Annotated[
    list[str] | None,
    typer.Option(
        "--site", metavar="NAME", help="Score only this horizontal site's rows.", show_default=False
    ),
]
Seed = Annotated[
    int | None,
    typer.Option(
        min=0,
        metavar="N",
        help="Fix the folds and the samples, which are otherwise random.",
        show_default=False,
    ),
]
MoreTables = Annotated[list[Path] | None, typer.Argument(metavar="[TABLE]...", show_default=False)]
_PARTITION = typer.Option(
    help="Whether the parties have different rows or different columns.", show_default=False
)
PartitionOfTables = Annotated[Partition | None, _PARTITION]
Unknown = Annotated[
    IfUnknown,
    typer.Option(
        help="`missing` scores a record that a vertical party lacks, without that party's columns."
    ),
]
Id = Annotated[
    str | None,
    typer.Option(
        "--id",
        metavar="A,B",
        help="The columns that identify a record. The default is `id`.",
        show_default=False,
    ),
]


@dataclass(frozen=True)
class TableFlags(ReadingFlags):
    table_file: Annotated[Path | None, typer.Argument(metavar="TABLE", show_default=False)] = None

    def settings(self) -> TableSettings:
        """The settings in the --settings file, if any, with the flags on top."""
        settings = self.on_top_of(PartialTableSettings(), self.table_file)
        if settings.get("path") is None and settings.get("postgres") is None:
            raise ConfigError(
                "No table is named.", fix="Give its file, or --settings that name it."
            )
        if settings["label"] is None:
            raise ConfigError("No class column is named.", fix="Give it with --label.")
        return validated(TableSettings, settings, "The table's flags")


@dataclass(frozen=True)
class RehearsalFlags:
    partition: Annotated[Partition, _PARTITION]
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", help="The folder for the parties' files.", show_default=False),
    ]
    parties: Annotated[
        int,
        typer.Option(
            min=2, max=MAX_PARTIES, metavar="N", help="The number of parties with tables."
        ),
    ] = 3
    holdout: Annotated[
        float | None,
        typer.Option(
            metavar="FRACTION",
            help="Hold out this share of the rows, and compare the joint model with each party's "
            "own.",
        ),
    ] = None
    seed: Seed = None
    no_dealer: Annotated[
        bool,
        typer.Option("--no-dealer", help="Let the two holders compute without a dealer."),
    ] = False


@dataclass(frozen=True)
class OutputFlags:
    form: Annotated[TreeFormat, FORMAT] = TreeFormat.TEXT
    scores: Annotated[
        bool, typer.Option("--scores", help="Add each class's probability to the SQL.")
    ] = False
    dialect: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"Write SQL with scores for one of these dialects: {_DIALECTS}. The default is "
            f"{DEFAULT_DIALECT}.",
        ),
    ] = None

    site: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Write the model for this horizontal party's raw tables.",
            show_default=False,
        ),
    ] = None
    clean: Annotated[
        bool,
        typer.Option(
            "--clean", help="Export for tables that already use the model's names and values."
        ),
    ] = False

    def require_fit(self, *, boosted: bool | None) -> None:
        if self.site is not None and self.clean:
            raise ConfigError("--site and --clean name different tables.", fix="Leave one out.")
        require_form(self.form, boosted=boosted, scores=self.scores, dialect=self.dialect)

    def of(self, model: ExportedModel) -> str:
        if self.site is not None:
            model = model.for_site(self.site)
        elif self.clean:
            model = model.for_clean_table()
        return model.export(self.form, scores=self.scores, dialect=self.dialect)
