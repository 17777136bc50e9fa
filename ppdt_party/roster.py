"""Who takes part in a run, as all parties have agreed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Roster:
    owners: tuple[str, ...]  # the parties with a table, in the job's order
    class_holders: tuple[str, ...]  # the owners with a class column; the first answers at leaves
