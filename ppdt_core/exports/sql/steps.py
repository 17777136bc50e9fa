"""Formulas that work a value out once, name it, and use the name in their later steps.

An item of a select list cannot use another item, so each carries the steps that it needs.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from ppdt_core.errors import ConfigError
from ppdt_core.exports.sql.dialects import Joins, Lambdas, Subqueries
from ppdt_core.exports.sql.spelling import Kind, Spelling, case

# A value's number stands between two NULs until its formula is put together. No name or text is
# spelled with a NUL, so a user's cannot be taken for one.
_USE = re.compile("\0([0-9]+)\0")


@dataclass(frozen=True, eq=False)
class _Value:
    sql: str = field(repr=False)
    kind: Kind
    name: str
    uses: frozenset[int]
    step: int


class _Step(NamedTuple):
    kept: list[int]  # earlier values that a later step uses
    new: list[int]


class Steps:
    def __init__(self, spelling: Spelling) -> None:
        self._spelling = spelling
        self._values: list[_Value] = []

    def named(self, sql: str, kind: Kind = Kind.NUMBER) -> str:
        """What stands for the value in later SQL. It uses the table's columns or named values."""
        number, uses = len(self._values), _uses(sql)
        step = 1 + max((self._values[each].step for each in uses), default=0)
        # Only the first step sees the table's columns, and its names must not hide one.
        name = f"v{number}" if uses else f"ppdt_v{number}"
        self._values.append(_Value(sql, kind, name, uses, step))
        return f"\0{number}\0"

    def checked(self, sql: str, is_wrong: str, failure: str, kind: Kind) -> str:
        """The value, unless the cell is wrong. `failure` is from `Spelling.failure`."""
        return case([(is_wrong, self._as_kind(failure, kind))], sql)

    def _as_kind(self, number: str, kind: Kind) -> str:
        return number if kind is Kind.NUMBER else self._spelling.cast(number, kind)

    def formula(self, body: str, kind: Kind) -> str:
        """One expression, with the steps that `body` needs and no others."""
        needed, waiting = set[int](), set(_uses(body))
        while waiting:
            needed |= waiting
            waiting = {use for each in waiting for use in self._values[each].uses} - needed
        if not needed:
            return body
        steps = self._in_steps(needed, body)
        match form := self._spelling.dialect.steps:
            case Subqueries():
                return self._as_subqueries(form, steps, body)
            case Joins():
                return self._as_joins(steps, body)
            case Lambdas():
                return self._as_lambdas(form, steps, body, kind)

    def _in_steps(self, needed: Iterable[int], body: str) -> list[_Step]:
        latest_first = sorted(needed, key=lambda number: (-self._values[number].step, number))
        steps: list[_Step] = []
        wanted = _uses(body)
        for _, run in groupby(latest_first, lambda number: self._values[number].step):
            new = list(run)
            steps.insert(0, _Step(kept := sorted(wanted - set(new)), new))
            wanted = frozenset(kept).union(*(self._values[each].uses for each in new))
        return steps

    def _as_subqueries(self, form: Subqueries, steps: Sequence[_Step], body: str) -> str:
        tables = []
        for place, (kept, new) in enumerate(steps):
            self._require_width(len(kept) + len(new))
            names = "".join(f"{self._values[each].name}, " for each in kept)
            source = f"FROM step{place} " if place else ""
            select = f"SELECT {names}{self._items(new)}\n{source}{form.fence}"
            tables.append(f"step{place + 1} AS ({select})")
        listed = ",\n".join(tables)
        return self._by_name(f"(WITH {listed}\nSELECT {body}\nFROM step{len(steps)})")

    def _as_joins(self, steps: Sequence[_Step], body: str) -> str:
        rows = ",\n".join(f"UNNEST([STRUCT({self._items(step.new)})])" for step in steps)
        return self._by_name(f"(SELECT {body}\nFROM {rows})")

    def _as_lambdas(self, form: Lambdas, steps: Sequence[_Step], body: str, kind: Kind) -> str:
        """One function follows another. If they were nested, DuckDB would plan for minutes."""
        type_of, records = self._spelling.type_of, []
        lookups: dict[int, str] = {}

        def from_record(sql: str) -> str:
            return _USE.sub(lambda use: lookups[int(use[1])], sql)

        for kept, new in steps:
            terms = {each: lookups[each] for each in kept}
            terms |= {each: from_record(self._values[each].sql) for each in new}
            fields = []
            for place, (each, term) in enumerate(terms.items(), start=1):
                name, own_type = self._values[each].name, type_of(self._values[each].kind)
                fields.append(form.field.format(name=name, value=term))
                lookups[each] = form.lookup.format(name=name, place=place, kind=own_type)
            records.append(form.record.format(fields=",\n".join(fields)))
        rows = form.array.format(records[0])
        for result in [*records[1:], from_record(body)]:
            rows = form.call.format(rows=rows, result=result)
        return form.first.format(rows=rows, kind=type_of(kind))

    def _items(self, step: Iterable[int]) -> str:
        return ",\n".join(f"{self._values[n].sql} AS {self._values[n].name}" for n in step)

    def _by_name(self, sql: str) -> str:
        return _USE.sub(lambda use: self._values[int(use[1])].name, sql)

    def _require_width(self, columns: int) -> None:
        dialect = self._spelling.dialect
        if dialect.most_columns is not None and columns > dialect.most_columns:
            raise ConfigError(
                f"The model's SQL needs a subquery of {columns:,} columns, and the limit of "
                f"{dialect.name} is {dialect.most_columns:,}.",
                fix="Use --dialect duckdb or --format pmml, or train on fewer columns.",
            )


class NoSteps(Steps):
    """A value is written out wherever it is used, and the cells are checked once, at the start."""

    def __init__(self, spelling: Spelling) -> None:
        super().__init__(spelling)
        self._checks: list[tuple[str, str]] = []

    def named(self, sql: str, kind: Kind = Kind.NUMBER) -> str:
        return sql

    def checked(self, sql: str, is_wrong: str, failure: str, kind: Kind) -> str:
        self._checks.append((is_wrong, failure))
        return sql

    def formula(self, body: str, kind: Kind) -> str:
        whens = [f"WHEN {wrong} THEN {self._as_kind(stop, kind)}" for wrong, stop in self._checks]
        return "\n".join(["CASE", *whens, f"ELSE {body} END"]) if whens else body


def _uses(sql: str) -> frozenset[int]:
    return frozenset(map(int, _USE.findall(sql)))
