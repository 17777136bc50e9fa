"""Who holds the shares and who deals, once a job has left some horizontal sites out."""

from collections.abc import Sequence
from typing import NamedTuple

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import Job


class Roles(NamedTuple):
    holders: tuple[str, str] | None
    dealer: str | None


def roles_in(job: Job, holders: Sequence[str] | None, dealer: str | None) -> Roles:
    """The roles in force, given those that the parties' files name.

    Whoever remains keeps its role. The seats of those who are left out go to the parties without a
    role, in the order of their names, so that the miner's order of the parties decides nothing.
    The holders' seats are filled first. If no such party is left, the holders do without a dealer,
    which itself takes any seat of theirs that is still empty.
    """
    if not holders:
        return Roles(None, None)
    absent = job.training.without_party or ()
    successors = sorted(set(job.trainers) - {*holders, dealer})
    if dealer and dealer not in absent:
        successors.append(dealer)
    first, second = (successors.pop(0) if each in absent else each for each in holders)
    if dealer in absent:
        dealer = next(iter(successors), None)
    return Roles((first, second), dealer if dealer in successors else None)


def too_few_sites() -> ConfigError:
    return ConfigError(
        "--without-party leaves fewer than two sites with a table.",
        fix="Leave out fewer. A site can train alone with `ppdt-miner plain`.",
        shareable=True,
    )
