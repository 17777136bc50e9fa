"""What a miner asks of the parties in one run."""

import re
from datetime import date
from typing import Annotated, Any, Self

from google.protobuf import json_format
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ppdt_core.days import to_days
from ppdt_core.errors import ConfigError
from ppdt_core.jobs.kinds import KINDS, JobKind, Purpose
from ppdt_core.jobs.version import PROTOCOL_VERSION
from ppdt_core.learning.options import Match, Partition, Protocol, TrainingOptions
from ppdt_core.limits import (
    MAX_BINS,
    MAX_CATEGORIES,
    MAX_CLASSES,
    MAX_COLUMNS,
    MAX_FOLDS,
    MAX_PARTIES,
)
from ppdt_core.settings import Settings, validated
from ppdt_core.wire import ppdt_pb2 as wire

DEFAULT_FOLDS = 5
# Names become file names and certificates' host names.
_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?")
_NAME_RULE = "use up to 63 letters, digits and _ . -, with a letter or digit at each end"

# The first release stored these in every approval and checkpoint, even at their defaults.
# Never add to them: see `Settings.significant_fields`.
_FIRST_DECLARATIONS = ("classes", "categories", "cuts")
_FIRST_OPTIONS = (
    "algorithm",
    "protocol",
    "pruning",
    "confidence",
    "min_leaf",
    "min_branch",
    "max_depth",
    "max_bins",
)


def _valid_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(_NAME_RULE)
    return name


def checked_name(name: str, of: str) -> str:
    if not _NAME.fullmatch(name):
        raise ConfigError(
            f"{name[:80]!r} cannot be the name of a {of}.",
            fix=f"{_NAME_RULE.capitalize()}.",
            shareable=True,
        )
    return name


Name = Annotated[str, AfterValidator(_valid_name)]


def _days_if_a_date(cut: object) -> object:
    if isinstance(cut, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", cut):
        return to_days(date.fromisoformat(cut))
    return cut


Cut = Annotated[float, BeforeValidator(_days_if_a_date)]


class Declared(Settings):
    """Values that the analyst states, so that the parties need not disclose theirs."""

    classes: tuple[str, ...] = Field(
        default=(), max_length=MAX_CLASSES, description="All the classes."
    )
    categories: dict[str, Annotated[tuple[str, ...], Field(max_length=MAX_CATEGORIES)]] = Field(
        default_factory=dict,
        description="Each column's categories, such as `{smoker: [former, never]}`. An unlisted "
        "category is an error, unless it is rarer than the floor.",
    )
    cuts: dict[str, Annotated[tuple[Cut, ...], Field(max_length=MAX_BINS - 1)]] = Field(
        default_factory=dict,
        description="The only numbers or dates at which a column is split, such as `{age: [18, "
        "65]}`.",
    )


class Job(Settings):
    """ppdt_core/jobs/kinds.py says which of these fields belong to which kind of job."""

    run: str = Field(pattern=r"^[0-9a-f]{32}$")
    protocol_version: int = PROTOCOL_VERSION
    purpose: Purpose
    partition: Partition
    parties: tuple[Name, ...] = Field(min_length=2, max_length=MAX_PARTIES)
    model: str = ""
    model_run: str = ""  # the run that trained the model which this job uses
    # That model's version. In a training, the lowest number that the new version may have.
    model_version: int = Field(default=0, ge=0, lt=2**31)
    overwrite: bool = False
    resume: bool = False
    column: str = ""  # the column whose union is asked for
    training: TrainingOptions = Field(default=TrainingOptions(), validate_default=True)
    declared: Declared = Declared()
    study: str = Field(default="", pattern=r"^([0-9a-f]{64})?$")  # its digest, if there is one
    folds: int = Field(default=DEFAULT_FOLDS, ge=2, le=MAX_FOLDS)
    by_site: bool = False  # each site gives its own figures, and in a validation is a fold
    # In an evaluation: whose rows are scored, if not everyone's, and who did not train the model.
    sites: tuple[Name, ...] = Field(default=(), max_length=MAX_PARTIES)
    new_sites: tuple[Name, ...] = Field(default=(), max_length=MAX_PARTIES)
    scores: bool = False  # an evaluation also gives the figures that come from scores
    explain: bool = False  # a prediction also gives its reasons
    unknown_as_missing: bool = False  # a record is predicted even if some party lacks it
    # The names of the parts of the IDs that a prediction asks about, if the miner has them.
    id_columns: tuple[str, ...] = Field(default=(), max_length=MAX_COLUMNS)

    @field_validator("training")
    @classmethod
    def _with_match_settled(cls, options: TrainingOptions, info: ValidationInfo) -> TrainingOptions:
        """A job that matches rows always says how: in hiding, unless it asks or cannot."""
        purpose, partition = info.data.get("purpose"), info.data.get("partition")
        aligns_rows = purpose and KINDS[purpose].aligns_rows and partition is Partition.VERTICAL
        if options.match or not aligns_rows:
            return options
        match = Match.OPEN if options.protocol is Protocol.COMMUTATIVE else Match.HIDDEN
        return options.model_copy(update={"match": match})

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for name in self.kind.forbidden_fields:
            if getattr(self, name):
                raise ValueError(f"{name} cannot be set for {self.purpose}")
        for purpose, kind in KINDS.items():
            for flag in kind.flags:
                if getattr(self, flag) and flag not in self.kind.flags:
                    raise ValueError(f"{flag} is only for {purpose}")
        return self

    @model_validator(mode="after")
    def _may_use_a_part(self) -> Self:
        """A job on a stored model repeats the options that the model was trained with."""
        options = self.training
        if self.kind.summarises_rows and self.partition is Partition.VERTICAL:
            raise ValueError(f"{self.purpose} needs horizontal data")
        for name in ("columns", "without_party"):
            may_choose = self.kind.takes_training_options or self.uses_model
            may_choose |= self.kind.summarises_rows and name == "columns"
            if getattr(options, name) and not may_choose:
                raise ValueError(f"{name} cannot be set for {self.purpose}")
        if options.without_party and self.partition is Partition.VERTICAL:
            raise ValueError("without_party needs horizontal data")
        if set(self.trainers) & set(options.without_party or ()):
            raise ValueError("a party cannot both take part and be left out")
        return self

    @model_validator(mode="after")
    def _names_its_sites(self) -> Self:
        for named in (self.sites, self.new_sites):
            if len(set(named) & set(self.parties)) < len(named):
                raise ValueError("a site is named twice, or is not among the parties")
        if self.new_sites and len(self.trainers) < 2:
            raise ValueError("the parties that trained the model must take part")
        is_by_site = self.sites or self.new_sites or (self.by_site and self.uses_model)
        if is_by_site and self.partition is Partition.VERTICAL:
            raise ValueError("only horizontal data has sites to choose from")
        return self

    @property
    def trainers(self) -> tuple[str, ...]:
        """The parties, but for the sites that did not train the model which the job evaluates."""
        return tuple(party for party in self.parties if party not in self.new_sites)

    @property
    def is_external(self) -> bool:
        return bool(self.new_sites)

    def uses_training_table_of(self, party: str) -> bool:
        """A site that did not train a model evaluates it on the table that it trains others on."""
        return not self.uses_model or party in self.new_sites

    @property
    def singles_out_trainers(self) -> bool:
        """Whether an evaluation gives a trainer's own figures, outright or by subtraction."""
        chosen = set(self.sites) & set(self.trainers)
        return self.uses_model and (self.by_site or 0 < len(chosen) < len(self.trainers))

    @property
    def declared_in_use(self) -> Declared:
        """Without what is declared for the columns that the job leaves out."""
        uses, declared = self.training.uses_column, self.declared
        categories = {name: each for name, each in declared.categories.items() if uses(name)}
        cuts = {name: each for name, each in declared.cuts.items() if uses(name)}
        return declared.model_copy(update={"categories": categories, "cuts": cuts})

    @property
    def kind(self) -> JobKind:
        return KINDS[self.purpose]

    @property
    def grows_trees(self) -> bool:
        return self.kind.grows_trees

    @property
    def uses_model(self) -> bool:
        return self.kind.uses_model

    @property
    def can_be_approved(self) -> bool:
        """A job that would store a model can be approved only under that model's name."""
        if self.kind.approved_as is None:
            return False
        return bool(self.model) or not KINDS[self.kind.approved_as].stores_model

    @property
    def gives_scores(self) -> bool:
        """Whether the miner gets the figures that come from scores, such as the AUC."""
        return self.scores or self.kind.has_folds

    @property
    def aligns_rows(self) -> bool:
        return self.kind.aligns_rows and self.partition is Partition.VERTICAL

    @property
    def in_study(self) -> bool:
        return bool(self.study)

    @property
    def compares_values(self) -> bool:
        """Whether it is a check that also compares the sites' scales and codings.

        A check is free, so it may do that only within a study, and only among all the sites. Among
        fewer, it would show which site has a value.
        """
        is_whole_study = bool(self.study) and not self.training.without_party
        horizontal = self.partition is Partition.HORIZONTAL
        on_shares = self.training.protocol is Protocol.SHARES
        return self.purpose is Purpose.CHECK and is_whole_study and horizontal and on_shares

    @property
    def hides_ids(self) -> bool:
        return self.training.match is Match.HIDDEN and self.partition is Partition.VERTICAL

    @property
    def opens_ids(self) -> bool:
        return not self.hides_ids

    @property
    def has_no_floor(self) -> bool:
        return not self.training.has_floor

    @property
    def predicts_on_shares(self) -> bool:
        """Whether the holders take the rows through the model, for which they need their dealer.

        They do so for vertical boosted trees, and to evaluate one vertical tree under `shares`.
        """
        if not self.kind.scores_rows or self.partition is Partition.HORIZONTAL:
            return False
        evaluates_on_shares = self.aligns_rows and self.training.protocol is Protocol.SHARES
        return bool(self.training.boost) or evaluates_on_shares

    @property
    def uses_shares_of_model(self) -> bool:
        """Whether the holders compute with a stored model.

        Besides `predicts_on_shares`, they do so for boosted trees' reasons and for importance.
        """
        explains_boosted = self.explain and bool(self.training.boost)
        return self.predicts_on_shares or explains_boosted or self.purpose is Purpose.IMPORTANCE

    def terms(self) -> dict[str, Any]:
        """What decides a training's result and disclosures, by the names that users know."""
        terms = self.model_dump(mode="json", include={"model", "partition", "parties"})
        terms["declared"] = self.declared.significant_fields(_FIRST_DECLARATIONS)
        if self.study:
            terms["study"] = self.study
        if self.kind.has_folds:
            terms["folds"] = "by site" if self.by_site else self.folds
        if self.kind.summarises_rows:
            terms["describe"] = "by site" if self.by_site else "pooled"
        terms |= self.training.significant_fields(_FIRST_OPTIONS)
        if self.training.match is Match.OPEN:  # Stored terms that do not name it mean this.
            del terms["match"]
        return terms

    def to_wire(self) -> wire.Job:
        return json_format.ParseDict(self.model_dump(mode="json", exclude_none=True), wire.Job())

    @classmethod
    def from_wire(cls, message: wire.Job) -> "Job":
        fields = json_format.MessageToDict(message, preserving_proto_field_name=True)
        return validated(cls, fields, "The job")
