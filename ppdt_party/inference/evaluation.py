"""Scoring a model on held-out rows, and pooling the sums for the miner."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Disclosure
from ppdt_core.errors import ConfigError, DataError
from ppdt_core.jobs.stored import Piece
from ppdt_core.limits import MAX_POOLED_ROWS
from ppdt_core.metrics.folds import known_classes
from ppdt_core.metrics.tally import Sums, Tally, Words
from ppdt_core.tables.table import Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference.handover import Handover
from ppdt_party.inference.shared_scores import SharedScores
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.sums import open_sum, sum_for_miner
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site

_BATCH = 100_000


def held_out(site: Site, piece: Piece) -> Dataset:
    table = site.tables.holdout(piece)
    if table.label is None and piece.forest.class_owner in (None, site.name):
        raise ConfigError(
            f"{site.name}'s held-out table has no class column.",
            fix=f"Check holdout_table in {site.name}'s party.yaml.",
            shareable=True,
        )
    return table


def by_rows(piece: Piece, held: Dataset) -> Tally:
    tally = Tally(len(piece.forest.classes))
    held.tally([tally], piece.forest)
    return tally


def by_columns(
    me: str, predictor: Handover | SharedScores, piece: Piece, table: Table, rows: NDArray[np.intp]
) -> Tally | None:
    """Gives: each party, its aligned `rows`. Learns: each party, what predicting them shows it.

    Only the class owner has a tally.
    """
    batches = np.array_split(rows, -(-len(rows) // _BATCH))
    probabilities = np.concatenate([predictor.run(batch).probabilities for batch in batches])
    if piece.forest.class_owner != me:
        return None
    labelled, actual = known_classes(table, piece.forest.classes, rows)
    tally = Tally(len(piece.forest.classes))
    tally.add(probabilities[labelled], actual)
    return tally


def pooled_part(
    link: Link, parties: Sequence[str], row: Disclosure, tallies: Sequence[Tally]
) -> Sums:
    """This party's part of the sums over all the `parties`' tallies.

    Gives: each, its number of rows at each score. Learns: each, the pooled numbers. Those give
    every score its rank, so that the AUC is a sum that each party can take over its own classes.
    """

    def pool(spread: Words) -> Words:
        pooled = open_sum(link, parties, row, spread)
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

    def term(row: Disclosure, own: Words) -> list[int]:
        terms: list[int] = sum_for_miner(link, parties, row, own.ravel()).tolist()
        return terms

    confusion, totals, bands = part
    row = link.applicable(catalogue.evaluation.CONFUSION, catalogue.evaluation.FOLDS_CONFUSION)
    reply = wire.StepReply(confusion=term(row, confusion))
    if totals.size:
        reply.figures.totals.extend(term(catalogue.evaluation.FIGURES, totals))
        reply.figures.bands.extend(term(catalogue.evaluation.FIGURES, bands))
    return reply
