"""What each unit of work costs, in bytes unless its name says otherwise.

`python -m benchmarks --raw FILE` records each step's bytes, rounds and time, from which these are
set. The times are those of two cores that all the parties share, on loopback.
"""

from typing import NamedTuple


class EngineRates(NamedTuple):
    bytes_per_second: float  # Working out a message takes longer than sending it.
    set_up: float
    set_up_rounds: int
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
    vertical_figures: float  # further, for each model
    held_out_row: float  # for each vertical row and model


WITH_DEALER = EngineRates(
    bytes_per_second=200e6,
    set_up=15e3,
    set_up_rounds=60,
    cuts_per_column=400e3,
    cuts_rounds=340,
    count_by_logarithm=520,
    count_by_table=130,
    table_rows=2**10,
    node=4e3,
    one_hot=1.1,
    shuffled_cell=15,
    level_rounds=62,
    boosted_slot=1_600,
    boosted_node=2e3,
    gradient=600,
    boosted_level_rounds=55,
    figures=8e6,
    figures_rounds=160,
    vertical_figures=3e6,
    held_out_row=2e3,
)
WITHOUT_DEALER = EngineRates(
    bytes_per_second=120e6,
    set_up=540e3,
    set_up_rounds=80,
    cuts_per_column=1.3e6,
    cuts_rounds=520,
    count_by_logarithm=3_000,
    count_by_table=550,
    table_rows=2**14,
    node=10e3,
    one_hot=4.2,
    shuffled_cell=45,
    level_rounds=115,
    boosted_slot=8_000,
    boosted_node=10e3,
    gradient=1_200,
    boosted_level_rounds=110,
    figures=80e6,
    figures_rounds=280,
    vertical_figures=8e6,
    held_out_row=8e3,
)

# The rest are the same with a dealer and without.
SECONDS_TO_OPEN = 0.2  # and to check the parties, and to save
SECONDS_PER_ROUND = 0.001
SECONDS_PER_COUNTED_CELL = 10e-9  # at each level, by a horizontal party
UNION_PER_BIN = 600

# Vertical boosting adds up shared values by point functions.
POINT_FUNCTION = 550  # for each cell
POINT_WORD = 16  # for each word of each cell, at each node that is added up
ROW_AT_NODE = 80  # likewise for each row: to find out whether it is there, and to add its leaf
POINT_BYTES_PER_SECOND = 150e6

# Matching
MATCHED_ROW = 2_000
MATCHING_BYTES_PER_SECOND = 100e6
SECONDS_TO_ALIGN, SECONDS_TO_ALIGN_ROW = 0.5, 2.5e-6  # if all the parties have the same IDs
