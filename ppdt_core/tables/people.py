"""Which rows are one person's. Such rows are trained on together, or held out together."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.tables.copies import first_copies, is_crowd
from ppdt_core.tables.row_ids import in_one_spelling, row_ids
from ppdt_core.tables.table import MISSING, NominalColumn, Table, column_key

GROUP_FIX = (
    "Set `group` (--group) to the columns that name a person, or to [] if every row is another "
    "person."
)

_people: WeakKeyDictionary[Table, list[str]] = WeakKeyDictionary()


def lacks_group(table: Table) -> bool:
    """An ID of several columns may be a clinic and its patient, or a patient and a visit."""
    return table.groups is None and len(table.ids) > 1


def person_columns(table: Table, owner: str = "the table") -> tuple[NominalColumn, ...]:
    """There are none if the table has neither a group nor an ID, or its group is empty."""
    if lacks_group(table):
        raise ConfigError(
            f"The ID of {owner} has several columns, so it is not known which rows are one "
            "person's. To train on some of them and test on the others would flatter the model.",
            fix=GROUP_FIX,
            shareable=True,
        )
    columns = table.ids if table.groups is None else table.groups
    return tuple(sorted(columns, key=lambda column: column_key(column.name)))


def may_have_copies(table: Table) -> bool:
    """Whether only its cells can show that two rows are one person. Row names say nothing."""
    return table.groups is None and (table.has_row_names or not table.ids)


def names_people(table: Table) -> bool:
    """Whether a group or an ID says which rows are one person's."""
    return not (lacks_group(table) or may_have_copies(table)) and bool(person_columns(table))


def people(table: Table) -> list[str]:
    """A name for each row's person. All rows whose group is blank have the name "".

    So do all rows if it is unclear whether the table has copies.
    """
    if table not in _people:
        names = names_in(table, person_columns(table))
        if may_have_copies(table):
            firsts = first_copies(table)
            names = [""] * table.rows if firsts is None else [names[row] for row in firsts.tolist()]
        _people[table] = names
    return _people[table]


def names_in(table: Table, columns: Sequence[NominalColumn]) -> list[str]:
    """As `row_ids` of these columns. Those that are part of the ID are read by its format."""
    form, are_parts = table.id_format, len(table.ids) > 1
    spelled = tuple(
        replace(each, values=tuple(in_one_spelling(each.values, form, are_parts=are_parts)))
        if each in table.ids
        else each
        for each in columns
    )
    return [name if name.strip("|") else "" for name in row_ids(replace(table, ids=spelled))]


def require_people(table: Table, owner: str = "the table") -> None:
    """Stop unless it is clear enough which rows are one person's."""
    if may_have_copies(table) and not any(people(table)):
        raise unclear_copies(owner)
    if columns := person_columns(table, owner):
        is_blank = np.all([column.codes == MISSING for column in columns], axis=0)
        if table.common_rows is not None:
            is_blank = is_blank[table.common_rows]
        require_few_blanks(int(is_blank.sum()), len(is_blank), owner)


def unclear_copies(owner: str) -> ConfigError:
    return ConfigError(
        f"Many rows of {owner} have the same features, and it has no ID to say whether those are "
        "one person's. Taking copies for different people would flatter the model, and the "
        "opposite mistake would make a good model look useless.",
        fix="Set `group: []` (--group '') if every row is another person. If equal rows are "
        "copies, add a column that names the person and set `group` (--group) to it.",
        shareable=True,
    )


def require_few_blanks(blank: int, rows: int, owner: str) -> None:
    """Rows that name no person may all be one person's, so they stay together."""
    if is_crowd(blank, rows):
        raise DataError(
            f"More than a quarter of the rows of {owner} name no person, which is too many to "
            "keep together: their group, or else their ID, is blank.",
            fix=f"Fill in those cells. Or: {GROUP_FIX}",
            shareable=True,
        )
