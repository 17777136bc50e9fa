"""Reading back a model that was exported as JSON."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ppdt_core.days import END_DAY, FIRST_DAY, SECONDS_PER_DAY
from ppdt_core.errors import DataError
from ppdt_core.exports.boosted import render as boosted
from ppdt_core.exports.boosted.loading import ensemble_of
from ppdt_core.exports.forms import Form, MalformedError, checked
from ppdt_core.exports.render import JSON_VERSION
from ppdt_core.learning.rules import majority
from ppdt_core.limits import MAX_DEPTH
from ppdt_core.model.ensemble import Ensemble
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature, Schema
from ppdt_core.model.shape import children_of
from ppdt_core.model.tree import Node, Split, Tree
from ppdt_core.tables.table import column_key

_EXPORT_AGAIN = "Write the file again with `ppdt-miner export --format json`."


class _Root(Form):
    version: int = JSON_VERSION
    label: str = "class"


class _Leaf(Form):
    leaf: str
    counts: dict[str, Annotated[float, Field(ge=0, le=2**53)]] = Field(min_length=1)


class _Nominal(Form):
    column: str
    branches: dict[str, Any] = Field(min_length=1)


class _Numeric(Form):
    column: str
    threshold: float
    le: Any
    gt: Any


class _Dated(_Numeric):
    threshold: float = Field(ge=FIRST_DAY, le=END_DAY - 1 / SECONDS_PER_DAY)


_Entry = _Leaf | _Nominal | _Numeric


def load_exported(path: Path) -> Tree | Ensemble:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.", fix="Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not JSON: {error}.", fix=_EXPORT_AGAIN) from None
    is_boosted = isinstance(content, dict) and bool(content.keys() & {"kind", "trees"})
    try:
        root = checked(_Root, content, "the root")
        if is_boosted and content.get("kind") != boosted.KIND:
            raise MalformedError(f"its kind is not {boosted.KIND!r}")
        if root.version != (latest := boosted.JSON_VERSION if is_boosted else JSON_VERSION):
            raise DataError(
                f"{path} has version {root.version}, and this release reads {latest}.",
                fix="Upgrade ppdt.",
            )
        return ensemble_of(content) if is_boosted else _tree(root.label, _entries(content))
    except MalformedError as problem:
        kind = "boosted model" if is_boosted else "tree"
        raise DataError(
            f"{path} is not an exported {kind}: {problem}.", fix=_EXPORT_AGAIN
        ) from None


def _entries(content: object) -> list[_Entry]:
    """Level by level. One node at a time, since pydantic stops short of the deepest trees."""
    entries: list[_Entry] = []
    waiting: list[tuple[object, tuple[str, ...]]] = [(content, ())]
    for node, path in waiting:
        if len(path) > MAX_DEPTH:
            raise MalformedError(f"it is deeper than {MAX_DEPTH}, the limit")
        where = f"the node {'/'.join(path)!r}" if path else "the root"
        entries.append(_entry(node, where))
        waiting += [(child, (*path, branch)) for branch, child in _branches(entries[-1])]
    return entries


def _entry(node: object, where: str) -> _Entry:
    keys = node if isinstance(node, dict) else {}
    if "branches" in keys:
        return checked(_Nominal, node, where)
    if "column" in keys:
        return checked(_Dated if "date" in keys else _Numeric, node, where)
    return checked(_Leaf, node, where)


def _branches(entry: _Entry) -> list[tuple[str, object]]:
    if isinstance(entry, _Nominal):
        return sorted(entry.branches.items())
    return [("le", entry.le), ("gt", entry.gt)] if isinstance(entry, _Numeric) else []


def _tree(label: str, entries: Sequence[_Entry]) -> Tree:
    classes, *others = {tuple(sorted(e.counts)) for e in entries if isinstance(e, _Leaf)}
    if others:
        raise MalformedError("its leaves count different classes")
    features = _features(entries)
    positions = {name: position for position, name in enumerate(features)}

    nodes = [Node(np.zeros(len(classes))) for _ in entries]
    children = children_of([len(_branches(entry)) for entry in entries])
    for node, entry, below in reversed(list(zip(nodes, entries, children, strict=True))):
        if isinstance(entry, _Leaf):
            node.counts += [entry.counts[name] for name in classes]
        else:
            node.split = Split(positions[entry.column], _cut(entry, features[entry.column]))
            node.children = [nodes[child] for child in below]
            node.counts += sum(child.counts for child in node.children)
    tests = [node for node in nodes if node.children]
    if nodes[0].is_empty or any(all(child.is_empty for child in t.children) for t in tests):
        raise MalformedError("a whole subtree has no training rows, so it predicts nothing")

    # Predictions come from the counts, so an edited class would be ignored in silence.
    for node, entry in zip(nodes, entries, strict=True):
        if (
            isinstance(entry, _Leaf)
            and not node.is_empty
            and entry.leaf != classes[majority(node.counts)]
        ):
            raise MalformedError(f"a leaf predicts {entry.leaf!r}, but its counts do not")
    return Tree(Schema(tuple(features.values()), label, classes), nodes[0])


def _features(entries: Sequence[_Entry]) -> dict[str, Feature]:
    columns: dict[str, list[_Nominal | _Numeric]] = {}
    for entry in entries:
        if not isinstance(entry, _Leaf):
            columns.setdefault(column_key(entry.column), []).append(entry)
    return {tests[0].column: _feature(tests) for tests in columns.values()}


def _feature(tests: Sequence[_Nominal | _Numeric]) -> Feature:
    first = tests[0]
    if len({(test.column, type(test), *dict(_branches(test))) for test in tests}) > 1:
        raise MalformedError(
            f"the tests of column {first.column!r} differ in its spelling, type or categories"
        )
    if isinstance(first, _Nominal):
        return NominalFeature(first.column, tuple(sorted(first.branches)))
    edges = np.unique([test.threshold for test in tests if isinstance(test, _Numeric)])
    return NumericFeature(first.column, edges, dates=isinstance(first, _Dated))


def _cut(test: _Nominal | _Numeric, feature: Feature) -> int | None:
    if isinstance(test, _Numeric) and isinstance(feature, NumericFeature):
        return int(np.searchsorted(feature.edges, test.threshold))
    return None
