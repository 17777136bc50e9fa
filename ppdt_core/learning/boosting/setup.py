"""Settling a boosted training's defaults from its public sizes, and checking its options."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.learning.options import Direction, TrainingOptions
from ppdt_core.limits import MAX_BOOSTED_NODES
from ppdt_core.model.links import LinkFunction
from ppdt_core.model.schema import Feature, NominalFeature
from ppdt_core.tables.table import column_key

_SMALL_TABLE = 2_000  # rows


def arithmetic_for(
    options: TrainingOptions, rows: int, classes: int, weight_exponent: int | None
) -> Arithmetic:
    """`weight_exponent` is None if no table has a column of weights."""
    link = link_for(options, classes)
    if options.monotone and link is LinkFunction.SOFTMAX:
        raise ConfigError(
            f"--monotone needs two classes or a regression, and there are {classes:,} classes.",
            fix="Leave --monotone out, or map the classes to two under table.values.",
            shareable=True,
        )
    most_nodes(options, classes)
    if options.class_weight and weight_exponent is None:
        weight_exponent = 0
    rounds = options.boost or 0
    rate, reg_lambda, min_child_weight = _defaults(link, rows, rounds)
    return Arithmetic(
        link=link,
        scores=link.score_count(classes),
        rows=rows,
        rounds=rounds,
        learning_rate=_stated_or(options.learning_rate, rate),
        reg_lambda=_stated_or(options.reg_lambda, reg_lambda),
        min_child_weight=_stated_or(options.min_child_weight, min_child_weight),
        least_rows=max(options.min_leaf, options.min_branch),
        subsample=_stated_or(options.subsample, 1),
        weight_exponent=weight_exponent,
        floor=options.min_branch,
    )


def link_for(options: TrainingOptions, classes: int) -> LinkFunction:
    if options.is_regression:
        return LinkFunction.IDENTITY
    if classes < 2:
        raise DataError(
            "All rows have the same class, so there is nothing to learn.",
            fix="Check table.label and table.missing, or the cohort.",
            shareable=True,
        )
    return LinkFunction.LOGISTIC if classes == 2 else LinkFunction.SOFTMAX


def most_nodes(options: TrainingOptions, classes: int) -> int:
    """How many nodes all the trees could have, or 0 without boosting. Raises past the limit."""
    if not options.boost:
        return 0
    trees = options.boost * link_for(options, classes).score_count(classes)
    nodes = trees * ((2 << options.boosted_depth) - 1)
    if nodes > MAX_BOOSTED_NODES:
        raise DataError(
            f"{trees:,} trees of depth {options.boosted_depth} could have {nodes:,} nodes, and "
            f"the limit is {MAX_BOOSTED_NODES:,}.",
            fix="Lower --boost or --max-depth, or group the classes.",
            shareable=True,
        )
    return nodes


def directions_of(options: TrainingOptions, features: Sequence[Feature]) -> NDArray[np.int64]:
    """For each column: 1 if the score may only rise with it, -1 if it may only fall, else 0."""
    stated = {column_key(name): direction for name, direction in (options.monotone or {}).items()}
    directions = np.zeros(len(features), np.int64)
    for column, feature in enumerate(features):
        if (direction := stated.get(column_key(feature.name))) is None:
            continue
        if isinstance(feature, NominalFeature) and feature.bins:
            raise no_order(options, feature.name)
        directions[column] = 1 if direction is Direction.RISES else -1
    return directions


def monotone_among(options: TrainingOptions, names: Iterable[str]) -> list[str]:
    """Those of the names that --monotone lists, as it spells them."""
    keys = set(map(column_key, names))
    return [name for name in options.monotone or {} if column_key(name) in keys]


def no_order(options: TrainingOptions, name: str | None = None) -> ConfigError:
    """For a nominal column under --monotone. Without a `name`, it does not say which."""
    column = "a column" if name is None else f"{monotone_among(options, [name])[0]!r},"
    return ConfigError(
        f"--monotone names {column} whose categories have no order.",
        fix="Name only numeric and date columns, or map the categories to numbers under "
        "table.values (--map).",
        shareable=True,
    )


def require_monotone_columns(options: TrainingOptions, names: Sequence[str]) -> None:
    """`names` are those of all parties' features."""
    known = set(map(column_key, names))
    for name in options.monotone or {}:
        if column_key(name) not in known:
            raise ConfigError(
                f"--monotone names {name!r}, which is not a column that the model could use.",
                fix="Check its spelling, and that it is a feature and is not ignored.",
                shareable=True,
            )


def _defaults(link: LinkFunction, rows: int, rounds: int) -> tuple[float, float, float]:
    """The learning rate, lambda and the least sum of Hessians in a leaf."""
    # More rounds take smaller steps, so that they refine the model and do not overfit it.
    rate = max(min(0.3, 9 / rounds), 0.03)
    if link is LinkFunction.SOFTMAX:
        return rate, 1, 1
    # A row of a rare class has a small Hessian, so XGBoost's least sum of 1 would bar most tests
    # in a small table. A larger lambda holds those leaves back instead.
    min_child_weight = 0.3 if link is LinkFunction.LOGISTIC else 1
    if rows < _SMALL_TABLE:
        return rate * 0.8, 4, min_child_weight
    return rate, 1, min_child_weight


def _stated_or(stated: float | None, default: float) -> float:
    return default if stated is None else stated
