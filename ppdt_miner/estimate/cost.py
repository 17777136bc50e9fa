"""The work of each phase of a job, counted in the units of `rates.py`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from ppdt_core.metrics.tally import rounds_shown
from ppdt_core.model.links import scored_classes
from ppdt_miner.estimate import rates
from ppdt_miner.estimate.tree_size import Level, depth, searched_nodes
from ppdt_miner.estimate.workload import Workload

_COUNTS_BESIDE_CLASSES = 1.6  # A slot's total and its comparisons cost as much as so many counts.
# Without a floor, a test divides the rows that lack its value, and the nodes below it may then
# need logarithms. This is the share of nodes that each level is taken to add to those.
_DIVIDED_IF_HORIZONTAL, _DIVIDED_IF_VERTICAL = 0.06, 0.02
_KEPT_BY_PRUNING = 0.5  # branches, for each node that was searched
_FEWEST_ROWS_PER_BOOSTED_NODE = 8


@dataclass(frozen=True)
class Cost:
    traffic: float = 0
    rounds: float = 0
    cpu_seconds: float = 0

    def __add__(self, other: Self) -> "Cost":
        return Cost(
            self.traffic + other.traffic,
            self.rounds + other.rounds,
            self.cpu_seconds + other.cpu_seconds,
        )

    @property
    def seconds(self) -> float:
        return self.cpu_seconds + self.rounds * rates.SECONDS_PER_ROUND


def whole_job(work: Workload, seconds_so_far: float = 0) -> Cost:
    """`seconds_so_far` is how long the parties took to agree on the table, and to match it."""
    model = _boosting(work) if work.options.boost else _one_hots(work) + tree_levels(work)
    return _agreeing(work, seconds_so_far) + model + _figures(work)


def tree_levels(work: Workload, seen: Sequence[Level] = (), *, since: int = 0) -> Cost:
    """Growing one tree from the level `since` on, or all of a validation's."""
    engine, sizes, searched = _engine(work), work.sizes, searched_nodes(work, seen)
    if sizes.seconds_per_node:  # The commutative protocol's parties have timed their cipher.
        return Cost(cpu_seconds=work.full_models * sum(searched[since:]) * sizes.seconds_per_node)
    traffic = 0.0
    for level, nodes in list(enumerate(searched))[since:]:
        counts = _scored_slots(work, level) * (sizes.classes + _COUNTS_BESIDE_CLASSES)
        logarithms = _share_with_logarithms(work, level, nodes)
        count = logarithms * engine.count_by_logarithm + (1 - logarithms) * engine.count_by_table
        traffic += nodes * counts * count + (engine.node * nodes if counts else 0)
    levels = depth(work, searched) - since
    if not _scored_slots(work, 1):
        levels = min(levels, 1)
    one_model = _on_engine(work, traffic) + _counting(work, levels)
    one_model += Cost(cpu_seconds=levels * engine.level_seconds)
    shared = Cost(rounds=levels * engine.level_rounds)
    return shared + _for_every_model(work, one_model) + _held_out_rows(work, sum(searched))


def _held_out_rows(work: Workload, searched: float) -> Cost:
    """A vertical validation sends every row through every pruned tree, on shares."""
    if not (work.folds and work.is_vertical):
        return Cost()
    engine, branches = _engine(work), searched * _KEPT_BY_PRUNING
    if work.options.has_floor:  # Whole rows are only counted, leaf by leaf.
        row = rates.POINT_FUNCTION + branches * engine.row_at_branch
    else:
        row = engine.tallied_row + branches * engine.divided_row_at_branch
    traffic = work.models * work.sizes.rows * row
    return _on_tally(work, traffic) + Cost(rounds=engine.figures_rounds)


def _scored_slots(work: Workload, level: int) -> int:
    """More bins than `max_bins` allows show a column of many categories.

    Without a floor, it is left out below its own test, which is likely to be the root's.
    """
    sizes, options = work.sizes, work.options
    if not level or options.has_floor or sizes.bins <= sizes.columns * options.max_bins:
        return work.slots
    return (sizes.columns - 1) * (options.max_bins + 1)


def _share_with_logarithms(work: Workload, level: int, nodes: float) -> float:
    """The other nodes of the level look their logarithms up in tables."""
    options = work.options
    is_large = work.trained_rows / nodes >= _engine(work).table_rows
    if is_large or work.is_uniform or options.class_weight:
        return 1
    if options.has_floor:
        return 0
    return min(level * (_DIVIDED_IF_VERTICAL if work.is_vertical else _DIVIDED_IF_HORIZONTAL), 1)


def _one_hots(work: Workload) -> Cost:
    """One vertical tree begins by shuffling the rows, and making a one-hot of each cell."""
    engine, sizes = _engine(work), work.sizes
    if not work.is_vertical or sizes.seconds_per_node:
        return Cost()
    row = engine.one_hot * work.slots * sizes.classes + engine.shuffled_cell * sizes.columns
    return _for_every_model(work, _on_engine(work, sizes.rows * row))


def _boosting(work: Workload) -> Cost:
    """For full trees."""
    engine, sizes, options = _engine(work), work.sizes, work.options
    rounds, levels = options.boost or 0, options.boosted_depth
    trees = rounds * _scores(work)
    nodes = min(2**levels - 1, sizes.rows // _FEWEST_ROWS_PER_BOOSTED_NODE + 1)
    scoring = trees * nodes * (engine.boosted_slot * work.slots + engine.boosted_node)
    one_model = _on_engine(work, scoring) + _counting(work, trees * levels)
    # The trees of one round grow together. Their leaves take as much as a level.
    one_model += Cost(cpu_seconds=rounds * (levels + 1) * engine.level_seconds)
    shared = Cost(rounds=rounds * (levels + 1) * engine.boosted_level_rounds)
    if work.is_vertical:
        wider = [options.is_regression or options.class_weight, options.min_branch > 2]
        cell = rates.CELL_AT_NODE + rates.WIDER_CELL_AT_NODE * sum(map(bool, wider))
        added_up = (nodes + 1) // 2  # A right child is its parent less its sibling.
        at_node = cell * sizes.columns + rates.ROW_AT_NODE
        one_model += _on_points(sizes.rows * trees * added_up * at_node)
        remade = max(sizes.rows * work.slots - rates.KEPT_LEAVES, 0) * trees * added_up
        one_model += Cost(cpu_seconds=remade * rates.SECONDS_PER_REMADE_LEAF)
        one_model += _on_engine(work, sizes.rows * trees * engine.gradient)
        shared += _on_points(sizes.rows * sizes.columns * rates.POINT_FUNCTION)
        shared += Cost(cpu_seconds=sizes.rows * work.slots * rates.SECONDS_PER_NEW_LEAF)
    return shared + _for_every_model(work, one_model)


def _agreeing(work: Workload, seconds: float) -> Cost:
    """This has happened by the time of the estimate, so the clock gives its time."""
    engine, sizes = _engine(work), work.sizes
    traffic, rounds = engine.set_up, engine.set_up_rounds
    if work.is_vertical:
        if work.was_matched:
            traffic += engine.matching + sizes.rows * rates.MATCHED_ROW
    elif work.options.has_floor:
        traffic += engine.cuts_per_column * sizes.columns
        rounds += engine.cuts_rounds
    else:
        traffic += rates.UNION_PER_BIN * sizes.bins
    beside_rounds = max(seconds - rounds * rates.SECONDS_PER_ROUND, 0)
    return Cost(traffic, rounds, rates.SECONDS_TO_OPEN + beside_rounds)


def _figures(work: Workload) -> Cost:
    if not work.folds:
        return Cost()
    engine = _engine(work)
    traffic, rounds = engine.figures, engine.figures_rounds
    if work.is_vertical and work.options.boost and not work.options.is_regression:
        earlier = (len(rounds_shown(work.options.boost)) - 1) * (1 + work.comparisons)
        row = work.models * engine.tallied_row + earlier * engine.row_at_shown_round
        traffic += work.sizes.rows * _scores(work) * row
        rounds += engine.figures_rounds
    return _on_tally(work, traffic) + Cost(rounds=rounds, cpu_seconds=rates.SECONDS_FOR_FIGURES)


def _scores(work: Workload) -> int:
    return len(scored_classes(work.sizes.classes)) or 1


def _counting(work: Workload, levels: int) -> Cost:
    if work.is_vertical:
        return Cost()
    cells = work.trained_rows * work.sizes.columns
    return Cost(cpu_seconds=levels * cells * rates.SECONDS_PER_COUNTED_CELL)


def _for_every_model(work: Workload, cost: Cost) -> Cost:
    """A validation's models share their rounds."""
    times = work.full_models
    return replace(cost, traffic=cost.traffic * times, cpu_seconds=cost.cpu_seconds * times)


def _on_engine(work: Workload, traffic: float) -> Cost:
    return Cost(traffic, cpu_seconds=traffic / _engine(work).bytes_per_second)


def _on_tally(work: Workload, traffic: float) -> Cost:
    return Cost(traffic, cpu_seconds=rates.TALLY_SLOWNESS * _on_engine(work, traffic).cpu_seconds)


def _on_points(traffic: float) -> Cost:
    return Cost(
        traffic, traffic / rates.POINT_BYTES_PER_ROUND, traffic / rates.POINT_BYTES_PER_SECOND
    )


def _engine(work: Workload) -> rates.EngineRates:
    return rates.WITH_DEALER if work.has_dealer else rates.WITHOUT_DEALER
