"""Information gain and split information of every candidate split, on shares.

A node's counts are divided by the power of two above its weight, which is exact. Gains and
split information so come out multiplied by the node's `unit`, a public number in [1/2, 1).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.sharing.engine import RESULT_BITS, Engine
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.sharing.words import Words, fixed, positions_in_groups
from ppdt_party.splitting.few_values import p_log_p
from ppdt_party.splitting.layout import Layout, exponents


class ColumnCounts:
    """The counts of either the numeric or the nominal columns, if they have two bins or more."""

    def __init__(self, layout: Layout, counts: Shares, *, numeric: bool) -> None:
        bins = np.array(layout.bins, np.int64)
        self.columns = np.flatnonzero((np.array(layout.numeric, np.bool_) == numeric) & (bins > 1))
        self.sizes = bins[self.columns]  # each column's number of bins
        self.position = positions_in_groups(self.sizes)  # of each bin in its column
        starts = layout.starts[self.columns]
        self.slots = np.repeat(starts, self.sizes) + self.position
        self.by_bin = counts[self.slots]  # (bins, classes, nodes)
        self.known = self.by_bin.group_sums(self.sizes)  # (columns, classes, nodes)
        self.missing = counts[starts + self.sizes].sum(axis=1)  # (columns, nodes)


class Cuts:
    """The counts on both sides of every cut. One follows each numeric bin but a column's last."""

    def __init__(self, numeric: ColumnCounts) -> None:
        self.sizes = numeric.sizes - 1  # each column's number of cuts
        # For each cut: the bin before it, and its column's place among the numeric ones.
        self.bins = np.flatnonzero(numeric.position < np.repeat(self.sizes, numeric.sizes))
        self.column = np.repeat(np.arange(len(self.sizes)), self.sizes)
        # One running sum covers all columns, so what the earlier columns added is taken off.
        in_earlier_columns = numeric.known.cumsum() - numeric.known
        self.left = numeric.by_bin.cumsum()[self.bins] - in_earlier_columns[self.column]
        self.right = numeric.known[self.column] - self.left


@dataclass(frozen=True)
class Scores:
    gain: Shares  # (candidates, nodes), with RESULT_BITS fraction bits
    split_information: Shares


def node_units(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each node's weight, divided by the power of two above it."""
    return np.ldexp(weights, -exponents(weights))


def score_candidates(
    engine: Engine,
    layout: Layout,
    weights: NDArray[np.float64],
    cells: Shares,
    tables: Sequence[Words],
) -> tuple[Scores, Scores]:
    """Score each nominal column and each cut, with one batch of logarithms.

    Gives: the holders, the nodes' weights and [cells]. For the first nodes those are indexes into
    their `tables`, and for the others counts as fractions of a power of two.
    Learns: nobody anything.

    With f(x) = x log2 x, a set of rows has the information f(weight) - sum of f(class weight).

    1. Add up [by_class] for every set of rows: a column's known values, a branch, a cut's side.
    2. Take [f] of each set's class weights and total, and of each column's missing weight.
    3. A gain is the [information] of the known values less that of the branches.
    4. Split information is f of the node's weight less [f] of the branches and of the missing.
    """
    nominal = ColumnCounts(layout, cells, numeric=False)
    numeric = ColumnCounts(layout, cells, numeric=True)
    cuts = Cuts(numeric)
    row_sets = [nominal.known, nominal.by_bin, numeric.known, cuts.left, cuts.right]
    by_class = Shares.concatenate(row_sets)
    totals = [by_class.sum(axis=1), nominal.missing, numeric.missing]
    arguments = Shares.concatenate([*totals, by_class.reshape(-1, len(weights))])

    f = p_log_p(engine, arguments, tables)
    sizes = [len(each) for each in totals]
    f_total, f_nominal_missing, f_numeric_missing, f_class = f.split([*sizes, len(f) - sum(sizes)])

    sizes = [len(each) for each in row_sets]
    information = f_total - f_class.reshape(*by_class.shape).sum(axis=1)
    in_nominal, in_branch, in_numeric, in_left, in_right = information.split(sizes)
    _, f_branch, _, f_left, f_right = f_total.split(sizes)
    units = node_units(weights)
    f_node = engine.constant(fixed(units * np.log2(units), RESULT_BITS))
    return (
        Scores(
            in_nominal - in_branch.group_sums(nominal.sizes),
            f_node - f_branch.group_sums(nominal.sizes) - f_nominal_missing,
        ),
        Scores(
            in_numeric[cuts.column] - in_left - in_right,
            f_node - f_left - f_right - f_numeric_missing[cuts.column],
        ),
    )
