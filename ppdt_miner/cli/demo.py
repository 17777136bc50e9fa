"""The weather table (J. R. Quinlan's teaching example) over real daemons."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.plan import who_learns_what
from ppdt_core.exports.pieces import piece_as_text
from ppdt_core.jobs.store import Store
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.learning.plain import entropy, information_gain
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.table import NominalColumn, Table
from ppdt_core.terminal import say
from ppdt_miner.cli.reporting import live_progress
from ppdt_miner.client import Miner
from ppdt_miner.rehearsal.simulation import MODEL, Rehearsal, running

WEATHER = Path(__file__).with_name("weather.csv")


def run_demo() -> None:
    table = read_table(TableSettings(path=WEATHER, label="Play"))
    _heading("Horizontal: seven daemons hold two of the weather table's 14 rows each")
    with _trained(table, Partition.HORIZONTAL, 7) as (miner, _):
        disclosed = who_learns_what(miner.topology.job(), {})
    _heading("Computed in the clear for comparison (the secure run opens no gain)")
    assert table.label is not None
    _print_gains([c for c in table.features if isinstance(c, NominalColumn)], table.label)
    _heading("Who learned what")
    print(disclosed)
    print("Nobody learned a party's rows or counts, or a losing split's gain.")

    _heading("Vertical: party1 has Outlook and Temperature, party2 Humidity, party3 Wind and Play")
    with _trained(table, Partition.VERTICAL, 3) as (miner, folder):
        for party in miner.topology.parties:
            piece = Store(Piece, folder / party.name / "models", party.name).load(MODEL)
            print(f"\n{party.name}'s piece:\n{piece_as_text(piece.forest)}")
        found = miner.predict(MODEL, ["1"])
    path = " -> ".join(party for step in found.steps for party in step)
    print(f"\nRecord 1 passes {path}, and is predicted: {found.predicted[0]}")
    _heading("Who learned what")
    print(who_learns_what(miner.topology.job(), {}), flush=True)

    _heading("Two parties and nobody else: oblivious transfer takes the dealer's place")
    with _trained(table, Partition.VERTICAL, 2, dealer=False):
        print("The two learned what the holders did above, and there was no dealer.", flush=True)


@contextmanager
def _trained(
    table: Table, partition: Partition, parties: int, *, dealer: bool = True
) -> Iterator[tuple[Miner, Path]]:
    with tempfile.TemporaryDirectory() as name:
        rehearsal = Rehearsal(
            table, partition, parties, TrainingOptions(), Path(name), dealer=dealer
        )
        topology_file = rehearsal.lay_out()
        say(f"Starting {parties} daemons with mutual TLS")
        with running(topology_file) as miner:
            with live_progress() as progress:
                outcome = rehearsal.run(miner, progress)
            print(outcome.tree, outcome.training, sep="\n\n")
            yield miner, Path(name)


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
    print(f"Entropy {entropy(np.bincount(label.codes)):.3f}")
    print(f"Gains at the root: {gains(columns, label.codes >= 0)}")
    print(f"Gains under sunny: {gains(others, outlook.codes == outlook.values.index('sunny'))}")


def _heading(text: str) -> None:
    print(f"\n== {text}\n", flush=True)
