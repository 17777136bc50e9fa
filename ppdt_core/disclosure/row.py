"""What a row of the catalogue holds: who learns what, in which jobs, and how grave that is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, StrEnum, auto
from types import ModuleType

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol, under_floor


class Topic(StrEnum):
    """The heading under which a ledger adds up the bytes of related rows. It permits nothing.

    The most telling topics come first. Rows of equal gravity are shown in this order.
    """

    COMMON_IDS = "common-ids"
    COLUMN_COUNTS = "column-counts"
    PREDICTIONS = "predictions"
    REASONS = "reasons"
    RECORD_PATHS = "record-paths"
    DIVIDED_ROWS = "divided-rows"
    EXACT_VALUES = "exact-values"
    UNION_RESULT = "union-result"
    SITE_FIGURES = "site-figures"
    EXPORT = "export"
    MODEL = "model"
    DESCRIPTION = "description"
    VALUES = "values"
    NODE_COUNTS = "node-counts"
    RAISED_COUNTS = "raised-counts"
    ROUTING = "routing"
    OWN_NODES = "own-nodes"
    ID_SETS = "id-sets"
    OVERLAP_RESULT = "overlap-result"
    COMPARISONS = "comparisons"
    EVALUATION = "evaluation"
    FIGURES = "figures"
    IMPORTANCE = "importance"
    WINNERS = "winners"
    COLUMN_SIZES = "column-sizes"
    SHAPE = "shape"
    COLUMNS = "columns"
    UNION_OVERLAPS = "union-overlaps"
    WORK_SIZES = "work-sizes"
    TABLE_SIZE = "table-size"
    STATUS = "status"


class Audience(StrEnum):
    MINER = "the miner"
    EVERYONE = "the miner and every party"
    MINER_AND_DATA_PARTIES = "the miner and every party with a table"
    DATA_PARTIES = "every party with a table"
    FIRST_PARTY = "the first party with a table"  # by name: the job's order is the miner's choice
    CLASS_PARTIES = "every party with the class"
    HOLDERS = "the two holders"
    DEALER = "the dealer"


class Gravity(IntEnum):
    """What a disclosure is about. The gravest comes first."""

    PEOPLE = 0  # people who can be named
    RECORDS = 1  # single records, without their identifiers
    GROUPS = 2
    TECHNICAL = 3


class Model(Enum):
    """The kinds of model for which a row's plain words can differ."""

    ONE_TREE = auto()
    BOOSTED = auto()  # of classes
    REGRESSION = auto()

    @classmethod
    def of(cls, job: Job) -> "Model":
        if job.training.is_regression:
            return cls.REGRESSION
        return cls.BOOSTED if job.training.boost else cls.ONE_TREE


class Condition(StrEnum):
    """A property of `Job`, of the same name in lower case. The value is how the docs put it."""

    GIVES_SCORES = "allowed by `validate`"
    BY_SITE = "`--by-site`"
    IS_EXTERNAL = "at a site that did not train"
    EXPLAIN = "`--explain`"
    UNKNOWN_AS_MISSING = "`--if-unknown missing`"
    OPENS_IDS = "`--match open`"
    HIDES_IDS = "`--match hidden`"
    IN_STUDY = "in a study"
    COMPARES_VALUES = "among all the sites of a study"
    HAS_NO_FLOOR = "a floor of 1"

    def holds_for(self, job: Job) -> bool:
        return bool(getattr(job, self.name.lower()))


class When:
    """The jobs that have one of these purposes and meet every other condition that is given.

    A validation trains once for each fold, so `Purpose.TRAIN` covers it too.
    """

    def __init__(
        self,
        *purposes: Purpose,
        partition: Partition | None = None,
        protocol: Protocol | None = None,
        raising: bool = False,  # True: only with subtree raising
        boosted: bool | None = None,  # True: only boosted trees; False: only a single tree
        only_if: Condition | None = None,
    ) -> None:
        self.purposes = purposes
        self.partition = partition
        self.protocol = protocol
        self.raising = raising
        self.boosted = boosted
        self.only_if = only_if

    def covers(self, job: Job) -> bool:
        options = under_floor(job.training)
        trains = job.grows_trees and Purpose.TRAIN in self.purposes
        return (
            (trains or job.purpose in self.purposes)
            and self.partition in (None, job.partition)
            and self.protocol in (None, options.protocol)
            and (options.raises_subtrees or not self.raising)
            and self.boosted in (None, bool(options.boost))
            and (self.only_if is None or self.only_if.holds_for(job))
        )

    def conditions(self) -> list[str]:
        """Every condition but the purposes, in a few words each."""
        parts: list[str | None] = [self.partition, self.protocol]
        if self.raising:
            parts.append("subtree raising")
        if self.boosted is not None:
            parts.append("boosting" if self.boosted else "one tree")
        parts.append(self.only_if)
        return [part for part in parts if part]

    def __str__(self) -> str:
        purposes = "any" if set(self.purposes) == set(Purpose) else ", ".join(self.purposes)
        return "; ".join([purposes, *self.conditions()])


@dataclass(frozen=True, eq=False, kw_only=True)
class Disclosure:
    """One row of the catalogue."""

    topic: Topic
    audience: Audience
    # What the audience learns, exactly and in full, for plans, ledgers and the manual. Each point
    # is a few whole sentences on one subject.
    points: Sequence[str]
    # Its gist for a reader who knows nothing of trees or cryptography. It completes the sentence
    # "Somebody learns ...". There a row is a person, the class an outcome, a test a question and a
    # node a group. "{yours}" stands for the reader's organisation, as in "the bank's". Rows with
    # equal words are shown as one line.
    plain: str
    # Where `plain` has alternatives, the one that holds for each kind of model.
    plain_by_model: Mapping[Model, str] = field(default_factory=dict)
    gravity: Gravity
    when: Sequence[When]  # The row applies if any of these covers the job.

    @property
    def meaning(self) -> str:
        return " ".join(self.points)

    def applies_to(self, job: Job) -> bool:
        """The job's `min_branch` must be the floor in force, or more rows will seem to apply."""
        return any(when.covers(job) for when in self.when)

    def plain_for(self, jobs: Iterable[Job]) -> str:
        """The narrowest plain words that are true of all these jobs."""
        words = {self.plain_by_model.get(Model.of(job), self.plain) for job in jobs}
        return words.pop() if len(words) == 1 else self.plain

    def __repr__(self) -> str:
        return f"the row on {self.topic} for {self.audience}"


def rows_in(module: ModuleType) -> dict[str, Disclosure]:
    """The rows that a module defines, by the names of their constants."""
    return {name: value for name, value in vars(module).items() if isinstance(value, Disclosure)}


def gravest_first(rows: Iterable[Disclosure]) -> list[Disclosure]:
    """One row for each audience and wording in plain words, as plans list them."""
    distinct = {(row.audience, row.plain): row for row in rows}
    return sorted(distinct.values(), key=lambda row: (row.gravity, list(Topic).index(row.topic)))
