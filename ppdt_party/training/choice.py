"""Which code a party runs, given the job and its role."""

from collections.abc import Callable

from ppdt_core.errors import ConfigError
from ppdt_core.job import Job
from ppdt_core.options import Partition, Protocol
from ppdt_core.table import Table
from ppdt_party.link import Link
from ppdt_party.roster import Roster
from ppdt_party.sharing.engine import Engine, Roles
from ppdt_party.training.backend import Backend
from ppdt_party.training.commutative import CommutativeBackend, needs_shares
from ppdt_party.training.dealer_only import DealerOnlyBackend
from ppdt_party.training.horizontal import HorizontalBackend
from ppdt_party.training.horizontal_schema import agree_on_columns, union_of_column
from ppdt_party.training.joint import Joint
from ppdt_party.training.vertical import VerticalHolder, VerticalOwner
from ppdt_party.training.vertical_schema import union_of_values
from ppdt_party.workplace import Workplace


def choose_backend(
    link: Link,
    place: Workplace,
    job: Job,
    roster: Roster,
    table: Table | None,
    progress: Callable[[int], None],
) -> Backend:
    if job.training.protocol is Protocol.COMMUTATIVE:
        if job.partition is Partition.HORIZONTAL:
            raise needs_shares("horizontal data")
        if table is None:
            return DealerOnlyBackend(None, job.partition)
        return CommutativeBackend(link, job, roster, table, place.policy.min_bin_size, progress)
    joint = _joint(link, place, job, roster)
    if table is None:
        return DealerOnlyBackend(joint, job.partition)
    if job.partition is Partition.HORIZONTAL:
        return HorizontalBackend(joint, job, table)
    if joint.engine.is_holder:
        return VerticalHolder(joint, job, roster, table, place.memory_limit)
    return VerticalOwner(joint, job, roster, table)


def column_union(
    link: Link, place: Workplace, job: Job, roster: Roster, table: Table | None
) -> list[str]:
    if job.partition is Partition.VERTICAL:
        return union_of_values(link, roster, table, job.column) if table else []
    if job.training.protocol is Protocol.COMMUTATIVE:
        raise needs_shares("horizontal data")
    joint = _joint(link, place, job, roster)
    if table is None:
        joint.follow()
        return []
    values = union_of_column(joint, agree_on_columns(link, roster.owners, table), job.column)
    joint.release_dealer()
    return values


def _joint(link: Link, place: Workplace, job: Job, roster: Roster) -> Joint:
    if place.holders is None or place.dealer is None:
        raise ConfigError(
            f"{link.me} names no holders and dealer, which the protocol `shares` needs.",
            fix="Set `holders` and `dealer` in every party.yaml, or for vertical data use "
            "--protocol commutative.",
            shareable=True,
        )
    engine = Engine(link, Roles(roster.owners, place.holders, place.dealer))
    follows = job.partition is Partition.VERTICAL or place.dealer not in roster.owners
    return Joint(engine, job.training, dealer_follows=follows)
