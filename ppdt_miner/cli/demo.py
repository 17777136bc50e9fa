"""The weather table (J. R. Quinlan's teaching example) over real daemons."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.catalogue import rows_for
from ppdt_core.disclosure.plan import wrapped
from ppdt_core.disclosure.row import Audience, gravest_first
from ppdt_core.exports.pieces import piece_as_text
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.store import Store
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.learning.plain import entropy, information_gain
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.table import NominalColumn, Table
from ppdt_miner.client import Miner
from ppdt_miner.rehearsal.simulation import MODEL, Rehearsal, running

WEATHER = Path(__file__).with_name("weather.csv")

# Who is in each audience of the catalogue, in the two trainings below.
_AMONG_TWO = {
    Audience.MINER: "The miner",
    Audience.EVERYONE: "Everyone",
    Audience.MINER_AND_DATA_PARTIES: "Everyone",
    Audience.DATA_PARTIES: "Each party",
    Audience.HOLDERS: "Each party",
    Audience.FIRST_PARTY: "party1",
    Audience.CLASS_PARTIES: "party2",
}
_AMONG_SEVEN = _AMONG_TWO | {
    Audience.HOLDERS: "Each holder (party1 and party2)",
    Audience.DEALER: "The dealer (party3)",
    Audience.CLASS_PARTIES: "Each party",
}


def run_demo() -> None:
    table = read_table(TableSettings(path=WEATHER, label="Play"))
    print("Each party below is a daemon on this machine. The miner coordinates them.")
    print("The weather table is tiny, so the usual minimum of 5 rows in each branch is turned off.")
    _seven_parties_grow_one_tree(table)
    _two_parties_boost(table)


def _seven_parties_grow_one_tree(table: Table) -> None:
    _heading("1. Seven parties have 2 of the table's 14 rows each, and grow one tree")
    with _trained(table, Partition.HORIZONTAL, 7, TrainingOptions()) as (miner, _):
        print(miner.export(MODEL))
    print("\nThe textbook's figures, computed in the clear. No party was shown a gain.")
    assert table.label is not None
    _print_gains([c for c in table.features if isinstance(c, NominalColumn)], table.label)
    _print_who_learned_what(miner.topology.job(), _AMONG_SEVEN)


def _two_parties_boost(table: Table) -> None:
    _heading("2. Two parties have different columns, and boost with nobody else's help")
    print("party1 has Outlook and Temperature. party2 has Humidity, Wind and Play.", flush=True)
    options = TrainingOptions(boost=2, max_depth=1)
    with _trained(table, Partition.VERTICAL, 2, options) as (miner, folder):
        for party in miner.topology.parties:
            piece = Store(Piece, folder / party.name / "models", party.name).load(MODEL)
            print(f"\nWhat {party.name} stores:")
            for line in filter(None, piece_as_text(piece.forest).splitlines()):
                print(f"  {line}")
        _print_who_learned_what(miner.topology.job(), _AMONG_TWO)
        found = miner.predict(MODEL, ["7"])
    print(f"\nAsked about record 7, the two parties together predict: Play = {found.predicted[0]}")


@contextmanager
def _trained(
    table: Table, partition: Partition, parties: int, options: TrainingOptions
) -> Iterator[tuple[Miner, Path]]:
    with tempfile.TemporaryDirectory() as name:
        rehearsal = Rehearsal(table, partition, parties, options, Path(name), dealer=parties > 2)
        with running(rehearsal.lay_out()) as miner:
            miner.train(MODEL)
            yield miner, Path(name)


def _print_who_learned_what(job: Job, names: Mapping[Audience, str]) -> None:
    """The words are the catalogue's, so they cannot differ from what the daemons enforce."""
    print("\nWho learned what in this training (a question is a test in a tree):")
    for row in gravest_first(rows_for(job)):
        if row.audience is not Audience.DEALER or Audience.DEALER in names:
            learned = row.plain_for([job]).format(yours="the others'")
            print(wrapped(f"{names[row.audience]} learns {learned}.", "  - "))


def _print_gains(columns: Sequence[NominalColumn], label: NominalColumn) -> None:
    def gains(among: Sequence[NominalColumn], rows: NDArray[np.bool_]) -> str:
        found = []
        for column in among:
            counts = np.zeros((len(column.values), len(label.values)))
            np.add.at(counts, (column.codes[rows], label.codes[rows]), 1)
            found.append((column.name, information_gain(counts)))
        found.sort(key=lambda pair: -pair[1])
        return ", ".join(f"{name} {gain:.3f}" for name, gain in found)

    outlook, *others = columns
    print(f"  Entropy {entropy(np.bincount(label.codes)):.3f}")
    print(f"  Gains at the root: {gains(columns, label.codes >= 0)}")
    print(f"  Gains under sunny: {gains(others, outlook.codes == outlook.values.index('sunny'))}")


def _heading(text: str) -> None:
    print(f"\n== {text}\n", flush=True)
