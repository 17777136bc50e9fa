"""Which version of a model serves. The miner chooses, but each party judges that choice itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, get_args

from pydantic import PositiveInt

from ppdt_core.errors import ConfigError, PartyLostError, PpdtError, RefusedError
from ppdt_core.jobs.kinds import Use
from ppdt_core.jobs.model_versions import Heading, VersionStore
from ppdt_core.jobs.store import Store
from ppdt_core.jobs.stored import Shape
from ppdt_core.limits import MAX_VERSIONS
from ppdt_core.net.channels import CONNECT_SECONDS
from ppdt_core.net.config import Topology
from ppdt_core.settings import Settings, readable_up_to
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyStub
from ppdt_miner.parties import Parties

USES: tuple[Use, ...] = get_args(Use)
# Importance comes from an export where that is allowed, and a report can do without one.
FOR_IMPORTANCE: tuple[Use, ...] = ("predict", "export")
FOR_REPORT: tuple[Use, ...] = ("export", "predict", "evaluate")
_HOLD = "hold"


class Hold(Settings):
    """The analyst has gone back: no later version serves."""

    version: Annotated[int, readable_up_to(1)] = 1
    at: PositiveInt


@dataclass(frozen=True)
class ModelVersion:
    """One version of a model, as its parties have it now.

    It has a `number`, and `serves` lists the uses that get it. `waits_for` names, by use, the
    parties that have yet to release it. `taken_back_by`, `missing_at` and `unanswered` name other
    parties in its way, and `is_held_back` says that the analyst has gone back to an earlier one.
    """

    number: int
    serves: tuple[Use, ...]  # the uses that get this version unless they name another
    waits_for: Mapping[Use, tuple[str, ...]]  # the parties that have yet to release it
    taken_back_by: tuple[str, ...]
    missing_at: tuple[str, ...]
    unanswered: Mapping[str, str]  # why some parties did not say
    is_held_back: bool  # by the analyst

    def obstacles(self, use: Use) -> list[str]:
        """Why it cannot serve that use, as far as the parties have said."""
        named = {
            "taken back by": self.taken_back_by,
            "missing at": self.missing_at,
            "not yet released by": self.waits_for[use],
        }
        found = [f"{words} {' and '.join(names)}" for words, names in named.items() if names]
        return [*found, "held back by the analyst"] if self.is_held_back else found

    def state(self, use: Use) -> str:
        if obstacles := self.obstacles(use):
            return "; ".join(obstacles)
        if self.unanswered:
            return f"no word from {' and '.join(self.unanswered)}"
        return "serves" if use in self.serves else "released"


class ModelVersions:
    """The miner's shapes of every version, and the choice among them."""

    def __init__(self, topology: Topology, folder: Path) -> None:
        self._topology = topology
        self.shapes = VersionStore(Shape, folder, topology.miner.name)

    def serving(self, model: str, uses: Sequence[Use], version: int | None = None) -> Shape:
        """That `version`, or else the one that `choose` gives."""
        return self.shapes.load(model, self.choose(model, uses) if version is None else version)

    def choose(self, model: str, uses: Sequence[Use]) -> int:
        """The newest version that every party has released for the first use, or else the next.

        If there is none, it is the newest of all, so that the parties themselves say why not.
        """
        candidates = self._candidates(model)
        if len(candidates) == 1:
            return candidates[0].number
        told = self._ask(model, candidates)
        found = self._judge(model, candidates, told)
        ready = [each for use in uses for each in found if not each.obstacles(use)]
        chosen = (ready or found)[0]
        for party in chosen.unanswered:
            # It might be back for the run, and refuse a version that it has not released.
            if isinstance(loss := told[party], PartyLostError):
                raise loss
        return chosen.number

    def is_superseded(self, model: str, shape: Shape, parties: Parties) -> bool:
        """Whether a session that predicts with `shape` over these `parties` should open anew.

        The parties are asked only while a later version waits. If one takes back the version in
        use, it refuses the next batch instead.
        """
        try:
            candidates = self._candidates(model)
            if shape.run not in {each.run for each in candidates}:
                return True
            later = [each for each in candidates if each.number > shape.number]
            # A successor may have further parties. They are dialled only if the rest are ready.
            here = [
                each._replace(parties=tuple(filter(parties.names.__contains__, each.parties)))
                for each in later
            ]
            return self._is_any_released(model, here, parties) and (
                here == later or self._is_any_released(model, later, parties)
            )
        except PpdtError:  # A damaged file here is no reason to stop what is serving.
            return False

    def _is_any_released(self, model: str, headings: Sequence[Heading], parties: Parties) -> bool:
        found = self._survey(model, headings, parties) if headings else []
        return any(not (each.obstacles("predict") or each.unanswered) for each in found)

    def listed(self, model: str) -> list[ModelVersion]:
        """Newest first."""
        return self._survey(model, self._headings(model))

    def hold(self, model: str, version: int | None) -> None:
        """Let no version after this one serve. With None, the newest released one serves again."""
        if version is None:
            self._headings(model)
            self._holds(model).delete(_HOLD)
            return
        self.shapes.load(model, version)
        found = self.listed(model)
        chosen = next(each for each in found if each.number == version)
        lacking = (*chosen.taken_back_by, *chosen.missing_at, *chosen.waits_for["predict"])
        if lacking and _ready(found, "predict"):
            raise RefusedError(
                f"Version {version} of {model} cannot serve: it is {chosen.state('predict')}.",
                fix="Choose one that every party has released. Nothing has changed.",
            )
        self._holds(model).save(_HOLD, Hold(at=version))

    def worth_keeping(self, model: str) -> list[int]:
        """The versions that a training must not push out, most needed first.

        They are those that serve, and those that would if a steward or the analyst went back.
        """
        if len(self.shapes.numbers(model)) < MAX_VERSIONS:
            return []
        found = self._survey(model, self.shapes.headings(model))
        wanted = [number for use in USES for number in _ready(found, use)[:2]]
        serving = max(_ready(found, "predict"), default=0)
        before = [each.number for each in found if each.number < serving]
        # A party that does not answer may be the one that keeps a later version from serving.
        uncertain = [each.number for each in found if each.unanswered]
        ends = [*before[:1], self._held_at(model) or found[0].number, found[0].number]
        return list(dict.fromkeys([*wanted, *ends, *uncertain]))

    def _headings(self, model: str) -> list[Heading]:
        if not self.shapes.heading_at(self.shapes.newest, model):
            self.shapes.load(model)  # It says whether the name is unknown or the file damaged.
        return self.shapes.headings(model)

    def _candidates(self, model: str) -> list[Heading]:
        headings, held_at = self._headings(model), self._held_at(model)
        if allowed := [each for each in headings if held_at is None or each.number <= held_at]:
            return allowed
        raise ConfigError(
            f"{model} is held at version {held_at}, which {self._topology.miner.name} has lost.",
            fix="Choose another with `ppdt-miner versions --serve`.",
        )

    def _held_at(self, model: str) -> int | None:
        hold = self._holds(model).find(_HOLD)
        return hold.at if hold else None

    def _holds(self, model: str) -> Store[Hold]:
        return Store(
            Hold, self.shapes.folder(model), self._topology.miner.name, "choice of version"
        )

    def _survey(
        self, model: str, headings: Sequence[Heading], connected: Parties | None = None
    ) -> list[ModelVersion]:
        return self._judge(model, headings, self._ask(model, headings, connected))

    def _judge(
        self, model: str, headings: Sequence[Heading], told: Mapping[str, wire.Releases | PpdtError]
    ) -> list[ModelVersion]:
        found, unserved, held_at = [], list(USES), self._held_at(model)
        for heading in headings:
            is_held_back = held_at is not None and heading.number > held_at
            version = _as_told(heading, told, is_held_back=is_held_back)
            serves = tuple(use for use in unserved if not version.obstacles(use))
            unserved = [use for use in unserved if use not in serves]
            found.append(replace(version, serves=serves))
        return found

    def _ask(
        self, model: str, headings: Sequence[Heading], connected: Parties | None = None
    ) -> dict[str, wire.Releases | PpdtError]:
        """A party that has left the topology is not asked."""
        request = wire.Trainings(model=model, runs=[each.run for each in headings])
        needed = {party for each in headings for party in each.parties}
        names = [each.name for each in self._topology.parties if each.name in needed]

        def call(stub: PartyStub, _: str) -> wire.Releases:
            reply: wire.Releases = stub.GetReleases(request, timeout=CONNECT_SECONDS)
            return reply

        if connected and set(names) <= set(connected.names):
            return connected.survey(call, names)
        try:
            with Parties(self._topology, names) as parties:
                return parties.survey(call, names)
        except PartyLostError as error:  # The relay is lost.
            return dict.fromkeys(names, error)


def _as_told(
    heading: Heading, told: Mapping[str, wire.Releases | PpdtError], *, is_held_back: bool
) -> ModelVersion:
    replies = {party: told.get(party, wire.Releases()) for party in heading.parties}
    unanswered = {
        party: str(each) for party, each in replies.items() if isinstance(each, PpdtError)
    }
    releases = {
        party: each.by_run[heading.run]
        for party, each in replies.items()
        if isinstance(each, wire.Releases) and heading.run in each.by_run
    }
    offered = {party: each.uses for party, each in releases.items() if not each.taken_back}
    return ModelVersion(
        heading.number,
        serves=(),
        waits_for={
            use: tuple(party for party, uses in offered.items() if use not in uses) for use in USES
        },
        taken_back_by=tuple(party for party in releases if party not in offered),
        missing_at=tuple(party for party in replies if party not in {*releases, *unanswered}),
        unanswered=unanswered,
        is_held_back=is_held_back,
    )


def _ready(versions: Sequence[ModelVersion], use: Use) -> list[int]:
    """A party's silence is no reason to go back."""
    return [each.number for each in versions if not each.obstacles(use)]
