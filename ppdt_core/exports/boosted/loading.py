"""Reading back boosted trees that were exported as JSON."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field

from ppdt_core.days import END_DAY, FIRST_DAY, SECONDS_PER_DAY
from ppdt_core.exports.boosted.render import children_in
from ppdt_core.exports.forms import Form, MalformedError, checked
from ppdt_core.learning.boosting import scored_classes
from ppdt_core.limits import MAX_BOOSTED_DEPTH
from ppdt_core.model.ensemble import Ensemble, EnsembleNode
from ppdt_core.tables.table import column_key
from ppdt_core.text import ordered_text

_Score = Annotated[float, Field(ge=-1e6, le=1e6)]  # so that no sum overflows


class _Root(Form):
    version: int
    label: str
    classes: list[str] = Field(min_length=1)
    categories: dict[str, Annotated[list[str], Field(min_length=1)]]
    dates: list[str]
    rounds: int = Field(ge=1)
    baselines: dict[str, _Score]
    trees: dict[str, list[Any]]


class _Leaf(Form, extra="forbid"):
    score: _Score
    counts: list[Annotated[int, Field(ge=0, le=2**53)]] = Field(min_length=2, max_length=2)


class _Test(Form, extra="forbid"):
    """Without a misspelt `threshold`, it would pass for a test for missing values."""

    column: str = Field(min_length=1)
    threshold: float | None = None
    date: str | None = None
    category: str | None = None
    missing: Literal["left", "right"]
    left: Any
    right: Any


def ensemble_of(content: object) -> Ensemble:
    """Raises MalformedError."""
    root = checked(_Root, content, "the root")
    if root.classes != sorted(set(root.classes)):
        raise MalformedError("its classes are repeated or out of order")
    names = [root.classes[k] for k in scored_classes(len(root.classes))]
    if not set(names) == set(root.baselines) == set(root.trees):
        raise MalformedError("its baselines or its trees are not those of its classes")
    for name, trees in root.trees.items():
        if len(trees) != root.rounds:
            raise MalformedError(f"{name!r} has {len(trees)} trees for {root.rounds} rounds")
    for name, values in root.categories.items():
        if len(set(values)) < len(values) or name in root.dates:
            raise MalformedError(f"column {name!r} repeats a category, or is also among the dates")
    model = Ensemble(
        label=root.label,
        classes=tuple(root.classes),
        categories={name: tuple(sorted(values)) for name, values in root.categories.items()},
        dates=tuple(root.dates),
        baselines=tuple(root.baselines[name] for name in names),
        trees=tuple(
            _tree(root, root.trees[name][number], f"tree {number + 1} of {name!r}")
            for number in range(root.rounds)
            for name in names
        ),
    )
    _require_one_spelling(model.features())
    return model


def _require_one_spelling(columns: Iterable[str]) -> None:
    spellings: dict[str, str] = {}
    for name in columns:
        if spellings.setdefault(column_key(name), name) != name:
            raise MalformedError(f"the tests of column {name!r} differ in its spelling")


def _tree(root: _Root, content: object, title: str) -> tuple[EnsembleNode, ...]:
    nodes: list[EnsembleNode] = []
    waiting: list[tuple[object, tuple[str, ...]]] = [(content, ())]
    for entry, path in waiting:
        if len(path) > MAX_BOOSTED_DEPTH:
            raise MalformedError(f"{title} is deeper than {MAX_BOOSTED_DEPTH}, the limit")
        where = f"the node {'/'.join(path)!r} in {title}" if path else f"the root of {title}"
        if isinstance(entry, dict) and entry.keys() & {"column", "left", "right"}:
            test = checked(_Test, entry, where)
            if problem := _misfit(root, test):
                raise MalformedError(f"at {where}, {problem}")
            known = test.model_dump(include={"column", "threshold", "category"})
            nodes.append(EnsembleNode(branches=2, missing_left=test.missing == "left", **known))
            waiting += [(test.left, (*path, "left")), (test.right, (*path, "right"))]
        else:
            leaf = checked(_Leaf, entry, where)
            nodes.append(EnsembleNode(score=leaf.score, counts=(leaf.counts[0], leaf.counts[1])))
    for number, below in reversed(list(enumerate(children_in(nodes)))):
        if below:
            counts = zip(*(nodes[child].counts or () for child in below), strict=True)
            nodes[number] = nodes[number].model_copy(update={"counts": tuple(map(sum, counts))})
    return tuple(nodes)


def _misfit(root: _Root, test: _Test) -> str | None:
    values, date = root.categories.get(test.column), None
    if test.category is not None and test.category not in (values or ()):
        return f"{test.category!r} is not among the categories of column {test.column!r}"
    if test.threshold is not None and values is not None:
        return f"column {test.column!r} has categories, so it takes no threshold"
    if test.threshold is None and test.category is None and test.missing != "left":
        return "the test has no threshold or category, and sends no row left"
    if test.threshold is not None and test.column in root.dates:
        if not FIRST_DAY <= test.threshold <= END_DAY - 1 / SECONDS_PER_DAY:
            return "the threshold is not a date"
        date = ordered_text(test.threshold, dates=True)
    # Predictions come from the threshold, so an edited date would be ignored in silence.
    return None if test.date == date else "the date does not fit the threshold and the column"
