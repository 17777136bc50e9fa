"""A plan for privacy officers: a sheet to sign for each job and organisation, and then annexes."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from ppdt_core.disclosure import catalogue, plan
from ppdt_core.disclosure.row import Audience, Disclosure, Gravity, gravest_first
from ppdt_core.reports import plan_prose as prose
from ppdt_core.reports.plan_sheet import Sheet, Subject
from ppdt_core.reports.rendering import View, document

_HEADINGS = {
    Gravity.PEOPLE: "About named people",
    Gravity.RECORDS: "About unnamed individuals",
    Gravity.GROUPS: "About groups",
    Gravity.TECHNICAL: "Technical details",
}
_ABOUT_INDIVIDUALS = (Gravity.PEOPLE, Gravity.RECORDS)
_LESS_GRAVE = (Gravity.GROUPS, Gravity.TECHNICAL)
_MOST_CERTIFICATES = 4  # on the sheet itself; if there are more, they all go in the annex


class _Statement(NamedTuple):
    """One sentence that says who learns what."""

    gravity: Gravity
    subject: Subject
    learned: str


class _Grade(NamedTuple):
    """The statements of one gravity."""

    heading: str
    style: str
    statements: list[_Statement]


def plan_page(sheets: Sequence[Sheet]) -> str:
    # The organisations in one job have one annex between them.
    jobs = groupby(sheets, key=lambda sheet: (sheet.job, sheet.miner))
    annexes = [_annex(next(sheets_of_job)) for _, sheets_of_job in jobs]
    title = prose.title(sheets[0].job) if len(annexes) == 1 else "Jobs to approve"
    return document(View("plan/page.html", title=title, articles=[*map(_sheet, sheets), *annexes]))


def _sheet(sheet: Sheet) -> View:
    statements = _statements(sheet, catalogue.rows_for(sheet.job), reader=sheet.party)
    return View(
        "plan/sheet.html",
        party=sheet.party,
        miner=sheet.miner,
        is_own_sheet=sheet.policy is not None,
        title=prose.title(sheet.job),
        request=prose.request(sheet),
        warnings=sheet.warnings,
        gives=prose.gives(sheet),
        about_individuals=_grades(statements, _ABOUT_INDIVIDUALS),
        inferences=plan.inferences(sheet.job),
        less_grave=_grades(statements, _LESS_GRAVE),
        collusion=prose.collusion(sheet),
        kept=prose.kept(sheet),
        withdrawal=prose.withdrawal(sheet),
        withdrawal_command=prose.withdrawal_command(sheet.job),
        later_uses=prose.later(sheet),
        references=sheet.references,
        certificates=sheet.certificates,
        certificates_fit=len(sheet.certificates) <= _MOST_CERTIFICATES,
    )


def _annex(sheet: Sheet) -> View:
    job = sheet.job
    columns = sheet.holding.columns if sheet.holding else ()
    # The exact terms name an audience's members only if all of them are known. A list of just
    # the certain ones would be taken for the whole audience.
    members = {
        audience: names
        for audience, names in sheet.members.items()
        if not sheet.perhaps.get(audience)
    }
    return View(
        "plan/annex.html",
        party=sheet.party,
        title=prose.title(job),
        references=sheet.references,
        later_uses=[
            (prose.use_name(use.job), _statements(sheet, use.entries, reader=None))
            for use in plan.later_uses(job)
        ],
        columns=columns if len(columns) > prose.NAMED_COLUMNS else (),
        certificates=sheet.certificates,
        certificates_fit=len(sheet.certificates) <= _MOST_CERTIFICATES,
        has_dealer=not plan.lacks_dealer(members),
        terms={"The job": plan.terms(job)} | plan.learned(catalogue.rows_for(job), members),
        later_terms={
            f"Later: {use}": learned
            for use, learned in plan.later_disclosures(job, members).items()
        },
    )


def _statements(sheet: Sheet, rows: Iterable[Disclosure], reader: str | None) -> list[_Statement]:
    """What everyone but the reader learns, the gravest first."""
    reader_has_table = reader in sheet.among(Audience.DATA_PARTIES)
    yours = f"{reader}'s" if reader_has_table else "the others'"
    return [
        _Statement(row.gravity, subject, row.plain.format(yours=yours))
        for row in gravest_first(rows)
        if (subject := sheet.subject(row.audience, but=reader))
    ]


def _grades(statements: Sequence[_Statement], gravities: Iterable[Gravity]) -> list[_Grade]:
    grades = []
    for gravity in gravities:
        of_gravity = [each for each in statements if each.gravity is gravity]
        if of_gravity:
            grades.append(_Grade(_HEADINGS[gravity], gravity.name.lower(), of_gravity))
    return grades
