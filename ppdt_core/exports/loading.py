"""Reading back a model that was exported as JSON. One tree and boosted trees differ in layout."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ppdt_core.days import END_DAY, FIRST_DAY, SECONDS_PER_DAY
from ppdt_core.errors import DataError
from ppdt_core.exports.render import (
    BOOSTED_KIND,
    JSON_VERSION,
    LINKED_JSON_VERSION,
    READINGS_JSON_VERSION,
    WHOLE_ROW_JSON_VERSION,
)
from ppdt_core.limits import MAX_BOOSTED_DEPTH, MAX_DEPTH
from ppdt_core.model.counts import majority
from ppdt_core.model.forest import Forest, Missing, TreeNode, children_in
from ppdt_core.model.links import LinkFunction, log_odds_link
from ppdt_core.tables.column_reading import ColumnReading
from ppdt_core.tables.table import column_key
from ppdt_core.text import ordered_text

_EXPORT_AGAIN = "Write the file again with `ppdt-miner export --format json`."
_LAST_MOMENT = END_DAY - 1 / SECONDS_PER_DAY


class _MalformedError(Exception):
    """What is wrong with the content, for a message that also names the file."""


class _Form(BaseModel):
    """The keys of one JSON object."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    def below(self) -> list[tuple[str, object]]:
        """A node's branches, each with its name and its unchecked content."""
        return []


_Checked = TypeVar("_Checked", bound=BaseModel)
_Entry = TypeVar("_Entry", bound=_Form)


class _Header(_Form):
    version: int = JSON_VERSION
    label: str = "class"
    case_sensitive: list[str] = Field(default_factory=list)


class _Readings(BaseModel):
    """Not strict, because JSON has lists where a reading has tuples."""

    readings: dict[str, ColumnReading] = Field(default_factory=dict)
    site_readings: dict[str, dict[str, ColumnReading]] = Field(default_factory=dict)


def load_exported(path: Path) -> Forest:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.", fix="Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not JSON: {error}.", fix=_EXPORT_AGAIN) from None
    is_boosted = isinstance(content, dict) and bool(content.keys() & {"kind", "trees"})
    try:
        header = _checked(_Header, content, "the root")
        if is_boosted and content.get("kind") != BOOSTED_KIND:
            raise _MalformedError(f"its kind is not {BOOSTED_KIND!r}")
        latest = READINGS_JSON_VERSION
        if not 1 <= header.version <= latest:
            raise DataError(
                f"{path} has version {header.version}, and this release reads 1 to {latest}.",
                fix="Upgrade ppdt.",
            )
        forest = _boosted_trees(content) if is_boosted else _one_tree(header, content)
        return _with_readings(forest, content, header.version)
    except _MalformedError as problem:
        kind = "boosted model" if is_boosted else "tree"
        raise DataError(
            f"{path} is not an exported {kind}: {problem}.", fix=_EXPORT_AGAIN
        ) from None


def _with_readings(forest: Forest, content: object, version: int) -> Forest:
    found = _checked(_Readings, content, "the root")
    if not found.readings and not found.site_readings:
        return forest
    if version < READINGS_JSON_VERSION:
        raise _MalformedError(f"it has no readings in version {version}")
    try:
        return Forest(**(dict(forest) | dict(found)))
    except ValidationError as error:
        raise _MalformedError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _checked(form: type[_Checked], content: object, where: str) -> _Checked:
    if not isinstance(content, dict):
        raise _MalformedError(f"{where} is not a JSON object")
    try:
        return form.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise _MalformedError(f"at {where}, {key!r}: {first['msg'].lower()}") from None


def _level_by_level(
    root: object, read: Callable[[object, str], _Entry], deepest: int, title: str | None = None
) -> list[_Entry]:
    """A tree's nodes. Each is checked alone, because pydantic stops short of the deepest trees."""
    entries = []
    waiting: list[tuple[object, tuple[str, ...]]] = [(root, ())]
    for content, path in waiting:
        if len(path) > deepest:
            raise _MalformedError(f"{title or 'it'} is deeper than {deepest}, the limit")
        where = f"the node {'/'.join(path)!r}" if path else "the root"
        if title:
            where += f" in {title}" if path else f" of {title}"
        entries.append(read(content, where))
        waiting += [(child, (*path, branch)) for branch, child in entries[-1].below()]
    return entries


def _with_summed_counts(nodes: Sequence[TreeNode]) -> tuple[TreeNode, ...]:
    """The file has counts only at its leaves. A test's are the sums of its children's."""
    tree = list(nodes)
    for number, children in reversed(list(enumerate(children_in(tree)))):
        if children and all(tree[child].counts for child in children):
            counts = sum(np.array(tree[child].counts) for child in children)
            summed = tuple(np.asarray(counts).tolist())
            tree[number] = tree[number].model_copy(update={"counts": summed})
    return tuple(tree)


# The layout of one tree.


class _CountsLeaf(_Form):
    leaf: str
    counts: dict[str, Annotated[float, Field(ge=0, le=2**53)]] = Field(min_length=1)


class _Nominal(_Form):
    column: str
    branches: dict[str, Any] = Field(min_length=1)
    others: str | None = None

    def below(self) -> list[tuple[str, object]]:
        return sorted(self.branches.items())


class _Numeric(_Form):
    column: str
    threshold: float
    missing: Literal["le", "gt"] | None = None
    le: Any
    gt: Any

    def below(self) -> list[tuple[str, object]]:
        return [("le", self.le), ("gt", self.gt)]


class _Dated(_Numeric):
    threshold: float = Field(ge=FIRST_DAY, le=_LAST_MOMENT)


_TreeEntry = _CountsLeaf | _Nominal | _Numeric


def _tree_entry(content: object, where: str, version: int, *, whole_rows: bool) -> _TreeEntry:
    keys = content if isinstance(content, dict) else {}
    test: _Nominal | _Numeric
    if "branches" in keys:
        test, rule = _checked(_Nominal, content, where), "others"
    elif "column" in keys:
        test, rule = _checked(_Dated if "date" in keys else _Numeric, content, where), "missing"
    else:
        return _checked(_CountsLeaf, content, where)
    # A rule that is not this test's, or not this version's, would be ignored in silence.
    expected = {rule} if whole_rows else set()
    if extra := sorted(keys.keys() & {"others", "missing"} - expected):
        raise _MalformedError(f"at {where}, this test has no {extra[0]!r} in version {version}")
    if expected and keys.get(rule) not in dict(test.below()):
        raise _MalformedError(f"at {where}, {rule!r} must name one of the test's branches")
    if expected and len(test.below()) < 2:
        raise _MalformedError(f"at {where}, the test has only one branch")
    return test


def _one_tree(header: _Header, content: dict[str, Any]) -> Forest:
    whole_rows = header.version == WHOLE_ROW_JSON_VERSION
    if header.version == READINGS_JSON_VERSION:  # It has both kinds of tree, and the root tells.
        whole_rows = bool(content.keys() & {"others", "missing"})
    read = partial(_tree_entry, version=header.version, whole_rows=whole_rows)
    entries = _level_by_level(content, read, MAX_DEPTH)
    classes, *others = {tuple(sorted(e.counts)) for e in entries if isinstance(e, _CountsLeaf)}
    if others:
        raise _MalformedError("its leaves count different classes")
    tests = [entry for entry in entries if not isinstance(entry, _CountsLeaf)]
    _require_alike(tests)
    tree = _with_summed_counts([_tree_node(entry, classes) for entry in entries])

    subtrees = [children for children in children_in(tree) if children]
    if tree[0].is_empty or any(all(tree[k].is_empty for k in each) for each in subtrees):
        raise _MalformedError("a whole subtree has no training rows, so it predicts nothing")
    # Predictions come from the counts, so an edited class would be ignored in silence.
    for node, entry in zip(tree, entries, strict=True):
        if not isinstance(entry, _CountsLeaf) or node.is_empty:
            continue
        if entry.leaf != classes[majority(node.counts or ())]:
            raise _MalformedError(f"a leaf predicts {entry.leaf!r}, but its counts do not")
    categories: dict[str, set[str]] = {}
    for test in tests:
        if isinstance(test, _Nominal):
            categories.setdefault(test.column, set()).update(test.branches)
    if stray := sorted(set(header.case_sensitive) - set(categories)):
        raise _MalformedError(
            f"'case_sensitive' has {stray[0]!r}, which is no column of categories"
        )
    return Forest(
        link=LinkFunction.PROPORTIONS,
        label=header.label,
        classes=classes,
        categories={name: tuple(sorted(values)) for name, values in categories.items()},
        case_sensitive=tuple(header.case_sensitive),
        dates=tuple(sorted({test.column for test in tests if isinstance(test, _Dated)})),
        trees=(tree,),
    )


def _tree_node(entry: _TreeEntry, classes: Sequence[str]) -> TreeNode:
    if isinstance(entry, _CountsLeaf):
        return TreeNode(counts=tuple(entry.counts[name] for name in classes))
    if isinstance(entry, _Numeric):
        missing = {None: Missing.EVERY_BRANCH, "le": Missing.LEFT, "gt": Missing.RIGHT}[
            entry.missing
        ]
        return TreeNode(branches=2, column=entry.column, threshold=entry.threshold, missing=missing)
    values = tuple(sorted(entry.branches))
    if entry.others is None:
        return TreeNode(branches=len(values), column=entry.column, missing=Missing.EVERY_BRANCH)
    return TreeNode(
        branches=len(values),
        column=entry.column,
        listed=values,
        others=values.index(entry.others),
        missing=Missing.WITH_OTHERS,
    )


def _require_alike(tests: Iterable[_Nominal | _Numeric]) -> None:
    def traits(test: _Nominal | _Numeric) -> object:
        if isinstance(test, _Nominal) and test.others is not None:
            return test.column, type(test)  # each such test lists its own categories
        return test.column, type(test), [branch for branch, _ in test.below()]

    first_tests: dict[str, _Nominal | _Numeric] = {}
    for test in tests:
        first = first_tests.setdefault(column_key(test.column), test)
        if traits(test) != traits(first):
            raise _MalformedError(
                f"the tests of column {first.column!r} differ in its spelling, type or categories"
            )


# The layout of boosted trees.

# These bounds keep every sum from overflowing. A regression's numbers may be far above log odds.
_LARGEST_LOG_ODDS = 1e6
_LARGEST_NUMBER = 1e100
_LogOdds = Annotated[float, Field(ge=-_LARGEST_LOG_ODDS, le=_LARGEST_LOG_ODDS)]
_Number = Annotated[float, Field(ge=-_LARGEST_NUMBER, le=_LARGEST_NUMBER)]


class _Boosted(_Form):
    version: int
    label: str
    classes: list[str] = Field(min_length=1)
    categories: dict[str, Annotated[list[str], Field(min_length=1)]]
    dates: list[str]
    rounds: int = Field(ge=1)
    baselines: dict[str, _LogOdds]
    trees: dict[str, list[Any]]


class _LinkedBoosted(_Boosted):
    link: Literal["logistic", "one against the rest", "softmax", "identity"]
    classes: list[str]
    baselines: dict[str, _Number]


class _SampleLeaf(_Form, extra="forbid"):
    score: _LogOdds
    counts: list[Annotated[int, Field(ge=0, le=2**53)]] = Field(min_length=2, max_length=2)


class _CoverLeaf(_Form, extra="forbid"):
    score: _Number
    cover: _Number | None = None


class _TwoWay(_Form, extra="forbid"):
    """Unknown keys are refused, or a misspelt `threshold` would make a test for missing values."""

    column: str = Field(min_length=1)
    threshold: float | None = None
    date: str | None = None
    category: str | None = None
    missing: Literal["left", "right"]
    left: Any
    right: Any

    def below(self) -> list[tuple[str, object]]:
        return [("left", self.left), ("right", self.right)]


class _CoverTwoWay(_TwoWay):
    score: _Number | None = None
    cover: _Number | None = None
    gain: _Number | None = None


def _boosted_trees(content: dict[str, Any]) -> Forest:
    is_linked = content.get("version") in (LINKED_JSON_VERSION, READINGS_JSON_VERSION)
    root = _checked(_LinkedBoosted if is_linked else _Boosted, content, "the root")
    if root.classes != sorted(set(root.classes)):
        raise _MalformedError("its classes are repeated or out of order")
    link = _link_of(root)
    names = link.score_names(root.label, root.classes)
    if not set(names) == set(root.baselines) == set(root.trees):
        raise _MalformedError("its baselines or its trees are not those of its classes")
    for name, trees in root.trees.items():
        if len(trees) != root.rounds:
            raise _MalformedError(f"{name!r} has {len(trees)} trees for {root.rounds} rounds")
    for name, values in root.categories.items():
        if len(set(values)) < len(values) or name in root.dates:
            raise _MalformedError(f"column {name!r} repeats a category, or is also among the dates")
    forest = Forest(
        link=link,
        label=root.label,
        classes=tuple(root.classes),
        categories={name: tuple(sorted(values)) for name, values in root.categories.items()},
        dates=tuple(root.dates),
        baselines=tuple(root.baselines[name] for name in names),
        trees=tuple(
            _boosted_tree(root, root.trees[name][number], f"tree {number + 1} of {name!r}")
            for number in range(root.rounds)
            for name in names
        ),
        adds_to=tuple(range(len(names))) * root.rounds,
    )
    # A party's own copy of a horizontal model has no covers at all.
    if len({node.cover is None for tree in forest.trees for node in tree}) > 1:
        raise _MalformedError("some of its nodes lack a cover")
    spellings: dict[str, str] = {}
    for name in forest.features():
        if spellings.setdefault(column_key(name), name) != name:
            raise _MalformedError(f"the tests of column {name!r} differ in its spelling")
    return forest


def _link_of(root: _Boosted) -> LinkFunction:
    if not isinstance(root, _LinkedBoosted):
        return log_odds_link(len(root.classes))
    link = LinkFunction(root.link)
    if link is LinkFunction.IDENTITY:
        fits = not root.classes and bool(root.label)
    else:
        fits = len(root.classes) == 2 if link is LinkFunction.LOGISTIC else bool(root.classes)
    if not fits:
        raise _MalformedError(f"its label and classes do not fit the link {root.link!r}")
    return link


def _boosted_tree(root: _Boosted, content: object, title: str) -> tuple[TreeNode, ...]:
    is_linked = isinstance(root, _LinkedBoosted)

    def read(entry: object, where: str) -> _Form:
        if not (isinstance(entry, dict) and entry.keys() & {"column", "left", "right"}):
            return _checked(_CoverLeaf if is_linked else _SampleLeaf, entry, where)
        test = _checked(_CoverTwoWay if is_linked else _TwoWay, entry, where)
        if problem := _misfit(root, test):
            raise _MalformedError(f"at {where}, {problem}")
        return test

    entries = _level_by_level(content, read, MAX_BOOSTED_DEPTH, title)
    return _with_summed_counts(list(map(_boosted_node, entries)))


def _boosted_node(entry: _Form) -> TreeNode:
    fields = entry.model_dump(exclude={"date", "left", "right"}, exclude_none=True)
    if "score" in fields:
        fields["value"] = (fields.pop("score"),)
    return TreeNode(branches=len(entry.below()), **fields)


def _misfit(root: _Boosted, test: _TwoWay) -> str | None:
    values, date = root.categories.get(test.column), None
    if test.category is not None and test.category not in (values or ()):
        return f"{test.category!r} is not among the categories of column {test.column!r}"
    if test.threshold is not None and values is not None:
        return f"column {test.column!r} has categories, so it takes no threshold"
    if test.threshold is None and test.category is None and test.missing != "left":
        return "the test has no threshold or category, and sends no row left"
    if test.threshold is not None and test.column in root.dates:
        if not FIRST_DAY <= test.threshold <= _LAST_MOMENT:
            return "the threshold is not a date"
        date = ordered_text(test.threshold, dates=True)
    # Predictions come from the threshold, so an edited date would be ignored in silence.
    return None if test.date == date else "the date does not fit the threshold and the column"
