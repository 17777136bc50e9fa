"""What a miner asks of the parties in one run."""

import re
from collections.abc import Mapping
from datetime import date
from enum import StrEnum
from typing import Annotated, Any, Self

from google.protobuf import json_format
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ppdt_core.days import to_days
from ppdt_core.errors import ConfigError, RefusedError
from ppdt_core.learning.options import LATER_OPTIONS, Match, Partition, TrainingOptions
from ppdt_core.limits import MAX_BINS, MAX_CATEGORIES, MAX_CLASSES, MAX_FOLDS, MAX_PARTIES
from ppdt_core.settings import Settings, validated
from ppdt_core.wire import ppdt_pb2 as wire

PROTOCOL_VERSION = 1  # between a miner and a daemon
PEER_VERSION = 2  # between daemons
DEFAULT_FOLDS = 5
# Names become file names and certificates' host names.
_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?")
_NAME_RULE = "use up to 63 letters, digits and _ . -, with a letter or digit at each end"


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


def must_upgrade(peer_versions: Mapping[str, int]) -> dict[str, RefusedError]:
    """The parties whose daemons are too old for this release, or for the others."""
    newest = max([PEER_VERSION, *peer_versions.values()])
    return {
        party: RefusedError(
            f"{party} runs an older release of ppdt than the others.",
            fix=f"{party}'s steward must upgrade it, and restart the daemon.",
            shareable=True,
        )
        for party, version in peer_versions.items()
        if version < newest
    }


Name = Annotated[str, AfterValidator(_valid_name)]


def _days_if_a_date(cut: object) -> object:
    if isinstance(cut, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", cut):
        return to_days(date.fromisoformat(cut))
    return cut


Cut = Annotated[float, BeforeValidator(_days_if_a_date)]


class Declared(Settings):
    """Values that the analyst states, so that the parties need not disclose theirs."""

    classes: tuple[str, ...] = Field(default=(), max_length=MAX_CLASSES)
    categories: dict[str, Annotated[tuple[str, ...], Field(max_length=MAX_CATEGORIES)]] = Field(
        default_factory=dict
    )
    cuts: dict[str, Annotated[tuple[Cut, ...], Field(max_length=MAX_BINS - 1)]] = Field(
        default_factory=dict
    )


class Purpose(StrEnum):
    TRAIN = "train"
    VALIDATE = "validate"  # a training for each fold, and no model
    UNION = "union"
    OVERLAP = "overlap"
    PREDICT = "predict"
    EVALUATE = "evaluate"
    EXPORT = "export"
    CHECK = "check"  # only whether the columns fit together


_ONLY_FOR = {
    "by_site": Purpose.VALIDATE,
    "scores": Purpose.EVALUATE,
    "explain": Purpose.PREDICT,
    "unknown_as_missing": Purpose.PREDICT,
}


class Job(Settings):
    run: str = Field(pattern=r"^[0-9a-f]{32}$")
    protocol_version: int = PROTOCOL_VERSION
    purpose: Purpose
    partition: Partition
    parties: tuple[Name, ...] = Field(min_length=2, max_length=MAX_PARTIES)
    model: str = ""
    model_run: str = ""  # to use a model: the run that trained it
    overwrite: bool = False
    resume: bool = False
    column: str = ""
    training: TrainingOptions = TrainingOptions()
    declared: Declared = Declared()
    folds: int = Field(default=DEFAULT_FOLDS, ge=2, le=MAX_FOLDS)  # these two are for validation
    by_site: bool = False  # each site is a fold
    scores: bool = False  # an evaluation also gives the figures that come from scores
    explain: bool = False  # these two are for prediction
    unknown_as_missing: bool = False

    @model_validator(mode="after")
    def _fits_its_purpose(self) -> Self:
        if self.purpose is Purpose.VALIDATE and (self.model or self.resume):
            raise ValueError("a validation has no model, and cannot be resumed")
        for option, purpose in _ONLY_FOR.items():
            if getattr(self, option) and self.purpose is not purpose:
                raise ValueError(f"{option} is only for {purpose}")
        return self

    @property
    def grows_trees(self) -> bool:
        return self.purpose in (Purpose.TRAIN, Purpose.VALIDATE)

    @property
    def can_be_approved(self) -> bool:
        """A training is approved under its model's name, and a check stands for its training."""
        named = bool(self.model) and self.purpose in (Purpose.TRAIN, Purpose.CHECK)
        return named or self.purpose is Purpose.VALIDATE

    @property
    def gives_scores(self) -> bool:
        return self.scores or self.purpose is Purpose.VALIDATE

    @property
    def uses_model(self) -> bool:
        return self.purpose in (Purpose.PREDICT, Purpose.EVALUATE, Purpose.EXPORT)

    @property
    def hides_ids(self) -> bool:
        return self.training.match is Match.HIDDEN and self.partition is Partition.VERTICAL

    @property
    def opens_ids(self) -> bool:
        return not self.hides_ids

    @property
    def predicts_on_shares(self) -> bool:
        """The holders score vertical boosted trees and hidden matches, and need their dealer."""
        boosted = bool(self.training.boost) and self.partition is Partition.VERTICAL
        if self.purpose is Purpose.EVALUATE:
            return boosted or self.hides_ids
        return boosted and self.purpose is Purpose.PREDICT

    def terms(self) -> dict[str, Any]:
        """What decides a training's result and disclosures, by the names that users know."""
        terms = self.model_dump(mode="json", include={"model", "partition", "parties", "declared"})
        if self.purpose is Purpose.VALIDATE:
            terms["folds"] = "by site" if self.by_site else self.folds
        return terms | self.training.dump_since_first_release(LATER_OPTIONS)

    def to_wire(self) -> wire.Job:
        return json_format.ParseDict(self.model_dump(mode="json", exclude_none=True), wire.Job())

    @classmethod
    def from_wire(cls, message: wire.Job) -> "Job":
        fields = json_format.MessageToDict(message, preserving_proto_field_name=True)
        return validated(cls, fields, "The job")
