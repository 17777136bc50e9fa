"""What each unit of work costs, in bytes unless its name says otherwise.

`python -m benchmarks --raw FILE` records each step's bytes, rounds and time, from which these are
set. The times are those of two cores that all the parties share, on loopback.
"""

from typing import NamedTuple


class EngineRates(NamedTuple):
    bytes_per_second: float  # Working out a message takes longer than sending it.
    level_seconds: float  # the work of one level of any tree, however small
    set_up: float
    set_up_rounds: int
    matching: float  # however few the IDs are
    # The search for horizontal cuts under a floor.
    cuts_per_column: float
    cuts_rounds: int

    # One tree. A count is one class's rows in one slot of a node.
    count_by_logarithm: float
    count_by_table: float
    table_rows: int  # A node with more rows than this needs logarithms.
    node: float
    one_hot: float  # for each vertical row, slot and class
    shuffled_cell: float
    level_rounds: int

    # Boosting
    boosted_slot: float  # at each node
    boosted_node: float
    gradient: float  # for each vertical row and tree
    boosted_level_rounds: int

    # A validation
    figures: float
    figures_rounds: int
    # The rest are for vertical data, where the held-out rows stay shared.
    tallied_row: float  # for each model that gives rows scores of their own
    row_at_branch: float  # of one tree, if the row stays whole
    divided_row_at_branch: float
    row_at_shown_round: float  # of boosting, before the last


WITH_DEALER = EngineRates(
    bytes_per_second=200e6,
    level_seconds=0.025,
    set_up=15e3,
    set_up_rounds=60,
    matching=2.5e6,
    cuts_per_column=400e3,
    cuts_rounds=340,
    count_by_logarithm=520,
    count_by_table=130,
    table_rows=2**10,
    node=4e3,
    one_hot=1.1,
    shuffled_cell=15,
    level_rounds=55,
    boosted_slot=1_550,
    boosted_node=18e3,
    gradient=600,
    boosted_level_rounds=26,
    figures=10e6,
    figures_rounds=160,
    tallied_row=7_500,
    row_at_branch=5,
    divided_row_at_branch=80,
    row_at_shown_round=1_400,
)
WITHOUT_DEALER = EngineRates(
    bytes_per_second=120e6,
    level_seconds=0.04,
    set_up=440e3,
    set_up_rounds=80,
    matching=16e6,
    cuts_per_column=1.3e6,
    cuts_rounds=520,
    count_by_logarithm=2_700,
    count_by_table=400,
    table_rows=2**14,
    node=6e3,
    one_hot=3.9,
    shuffled_cell=45,
    level_rounds=85,
    boosted_slot=4_500,
    boosted_node=25e3,
    gradient=1_200,
    boosted_level_rounds=54,
    figures=45e6,
    figures_rounds=220,
    tallied_row=20e3,
    row_at_branch=15,
    divided_row_at_branch=500,
    row_at_shown_round=4_000,
)

# The rest are the same with a dealer and without.
SECONDS_TO_OPEN = 0.2  # and to check the parties, and to save
SECONDS_PER_ROUND = 0.0005
SECONDS_PER_COUNTED_CELL = 10e-9  # at each level, by a horizontal party
SECONDS_FOR_FIGURES = 0.7  # of a validation
TALLY_SLOWNESS = 2.5  # A byte of a vertical tally takes so many times as long as one of scoring.
UNION_PER_BIN = 600

# Vertical boosting adds up shared values by point functions.
POINT_FUNCTION = 400  # for each cell
CELL_AT_NODE = 12  # for its gradient and Hessian, at each node that is added up
WIDER_CELL_AT_NODE = 6  # more under a floor, and again for weights or a regression
ROW_AT_NODE = 80  # likewise for each row: to find out whether it is there, and to add its leaf
POINT_BYTES_PER_SECOND = 150e6
POINT_BYTES_PER_ROUND = 4e6  # Large work goes in parts, which bounds the memory.
SECONDS_PER_NEW_LEAF = 60e-9  # A function has a leaf for each bin.
# A holder keeps about a gigabyte of the functions' leaves, and works the others out at each node.
KEPT_LEAVES, SECONDS_PER_REMADE_LEAF = 60e6, 4e-9

MATCHED_ROW = 2_000  # for each common ID, since the miner is not told how many others there are
