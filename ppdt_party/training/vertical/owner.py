"""What a party with a table has at hand in every step of a vertical training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ppdt_core.jobs.job import Job
from ppdt_party.matching.vertical_schema import OwnColumns
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.training.vertical.person_draws import Grouping


@dataclass(frozen=True)
class Owner:
    """A party with a table. The two holders are owners too."""

    engine: Engine
    job: Job
    own: OwnColumns
    class_parties: Sequence[str]  # the parties whose tables have the class
    report: Callable[[int], None]  # tells the miner the progress of a long level, in percent
    grouping: Grouping  # it has no parties except in a validation

    @property
    def me(self) -> str:
        return self.engine.link.me

    @property
    def class_owner(self) -> str:
        """The first party that has the class. It supplies the class, and owns the leaves."""
        return self.class_parties[0]
