"""Scoring a model on held-out rows, and pooling the sums for the miner."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.errors import ConfigError, DataError
from ppdt_core.limits import MAX_POOLED_ROWS
from ppdt_core.metrics.folds import known_classes
from ppdt_core.metrics.tally import Sums, Tally, Words
from ppdt_core.model.stored import Piece, whole
from ppdt_core.tables.table import Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference.handover import Handover
from ppdt_party.inference.shared_scores import SharedScores
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.sums import hidden_term, open_sum
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site

_BATCH = 100_000


def held_out(site: Site, piece: Piece) -> Dataset:
    table = site.tables.holdout(piece)
    if table.label is None and piece.answering in (None, site.name):
        raise ConfigError(
            f"{site.name}'s held-out table has no class column.",
            fix=f"Check holdout_table in {site.name}'s party.yaml.",
            shareable=True,
        )
    return table


def by_rows(piece: Piece, held: Dataset) -> Tally:
    held.tally([tally := Tally(len(piece.classes))], whole(piece))
    return tally


def by_columns(
    me: str, predictor: Handover | SharedScores, piece: Piece, table: Table, rows: NDArray[np.intp]
) -> Tally | None:
    """Gives: each party, its aligned `rows`. Learns: each party, what predicting them shows it.

    Only the party that answers has a tally.
    """
    batches = np.array_split(rows, -(-len(rows) // _BATCH))
    probabilities = np.concatenate([predictor.run(batch).probabilities for batch in batches])
    if piece.answering != me:
        return None
    labelled, actual = known_classes(table, piece.classes, rows)
    (tally := Tally(len(piece.classes))).add(probabilities[labelled], actual)
    return tally


def pooled_part(
    link: Link, parties: Sequence[str], what: Disclosure, tallies: Sequence[Tally]
) -> Sums:
    """This party's part of the sums over all the `parties`' tallies.

    Gives: each, its number of rows at each score. Learns: each, the pooled numbers. Those give
    every score its rank, so that the AUC is a sum that each party can take over its own classes.
    """

    def pool(spread: Words) -> Words:
        pooled = open_sum(link, parties, what, spread)
        # Each tally has every row at one step and in one band. A sum of ranks is about rows**2.
        if pooled[0].sum() > 2 * len(tallies) * MAX_POOLED_ROWS:
            raise DataError(
                f"The parties hold out more than {MAX_POOLED_ROWS:,} rows together, the limit.",
                fix="Evaluate on a sample.",
                shareable=True,
            )
        return pooled

    return Sums.of(tallies, pool)


def for_miner(link: Link, parties: Sequence[str], part: Sums) -> wire.StepReply:
    """Gives: each of `parties`, its part. Learns: the miner, who gets every reply, the sums."""
    confusion, totals, bands = (hidden_term(link, parties, each.ravel()).tolist() for each in part)
    figures = wire.Figures(totals=totals, bands=bands) if totals else None
    return wire.StepReply(confusion=confusion, figures=figures)
