"""Parameters that several commands take. In a group, each field is a flag."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ppdt_core.errors import ConfigError
from ppdt_core.flags.table import ReadingFlags
from ppdt_core.learning.options import (
    Partition,
)
from ppdt_core.limits import MAX_FOLDS, MAX_PARTIES
from ppdt_core.output import FiguresFormat, TreeFormat, require_form
from ppdt_core.settings import validated
from ppdt_core.tables.reading import PartialTableSettings, TableSettings
from ppdt_miner.exported_model import ExportedModel
from ppdt_miner.predicting import IfUnknown

TopologyFile = Annotated[Path, typer.Argument(metavar="topology.yaml", show_default=False)]
Model = Annotated[str, typer.Option(help="The model's name.", show_default=False)]
Version = Annotated[
    int | None,
    typer.Option(
        "--version", min=1, metavar="N", help="Of the model.", show_default="the one that serves"
    ),
]
Figures = Annotated[FiguresFormat, typer.Option("--format")]
Folds = Annotated[
    int | None,
    typer.Option(min=2, max=MAX_FOLDS, help="Of a cross-validation.", show_default=False),
]
BySite = Annotated[bool, typer.Option("--by-site", help="Leave out one horizontal site at a time.")]
EachSite = Annotated[bool, typer.Option("--by-site", help="Also give each site's own figures.")]
Sites = Annotated[
    list[str] | None,
    typer.Option(
        "--site",
        metavar="NAME",
        help="Score only this horizontal site's rows. Repeat it for several.",
        show_default="every site",
    ),
]
Seed = Annotated[
    int | None,
    typer.Option(
        min=0,
        help="Fixes the folds and the rows of --subsample, so that plain and rehearsals agree.",
        show_default="a fresh secret",
    ),
]
MoreTables = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[TABLE]...", help="The other parties' tables.", show_default=False),
]
PartitionOfTables = Annotated[
    Partition | None,
    typer.Option(help="How several tables divide the data.", show_default=False),
]
Unknown = Annotated[
    IfUnknown, typer.Option(help="For an ID that a vertical party lacks: its columns are missing.")
]
JobName = Annotated[str, typer.Option(help="Its name, for parties that approve jobs.")]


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
    partition: Annotated[Partition, typer.Option(help="Cut by rows or by columns.")]
    out: Annotated[
        Path, typer.Option(help="The folder for the parties' files.", show_default=False)
    ]
    parties: Annotated[int, typer.Option(min=2, max=MAX_PARTIES)] = 3
    holdout: Annotated[
        float | None,
        typer.Option(help="Hold out this fraction of the rows, and compare the models."),
    ] = None
    seed: Seed = None
    no_dealer: Annotated[
        bool,
        typer.Option("--no-dealer", help="The two holders compute alone, by oblivious transfer."),
    ] = False


@dataclass(frozen=True)
class OutputFlags:
    form: Annotated[TreeFormat, typer.Option("--format")] = TreeFormat.TEXT
    scores: Annotated[
        bool, typer.Option("--scores", help="With sql: also each class's probability.")
    ] = False
    dialect: Annotated[
        str | None, typer.Option(help="Of --scores: duckdb, sqlite, postgres, spark or others.")
    ] = None

    site: Annotated[
        str | None,
        typer.Option(
            help="The horizontal party whose tables are to be scored.", show_default=False
        ),
    ] = None
    clean: Annotated[
        bool, typer.Option("--clean", help="For tables with the model's own names and values.")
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
