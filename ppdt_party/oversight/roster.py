"""Who takes part in a run, as all parties have agreed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Roster:
    identity: str  # of the run, from every party's nonce
    owners: tuple[str, ...]  # the parties with a table, in the job's order
    class_parties: tuple[str, ...]  # the owners whose table has the class column
    group_parties: tuple[str, ...] = ()  # in a vertical validation, the owners that state a group
    new_version: int = 1  # in a training, the number that every party gives the model
    barring_values: tuple[str, ...] = ()  # in a prediction, under `predict_values`
    # Each of the rest is the strictest value in any party's policy.
    floor: int = 1
    min_bin_size: int = 1
    least_overlap: tuple[int, str] = (1, "")  # with the party that asks for it
    # The order in which ID columns are matched, if the owners list the same names in several.
    id_order: tuple[str, ...] = ()

    @property
    def class_owner(self) -> str:
        """The first party with the class. It supplies the class, and answers at the leaves."""
        return self.class_parties[0]
