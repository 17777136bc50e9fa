"""A plan for privacy officers: a sheet to sign for each job and organisation, and then annexes."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from ppdt_core.disclosure import plan
from ppdt_core.disclosure.catalogue import Audience, Entry, entries
from ppdt_core.disclosure.plain_words import Gravity, findings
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
    learned: list[str]


class _Row(NamedTuple):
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
    statements = _statements(sheet, entries(sheet.job), reader=sheet.party)
    return View(
        "plan/sheet.html",
        party=sheet.party,
        miner=sheet.miner,
        is_own_sheet=sheet.policy is not None,
        title=prose.title(sheet.job),
        request=prose.request(sheet),
        warnings=sheet.warnings,
        gives=prose.gives(sheet),
        about_individuals=_rows(statements, _ABOUT_INDIVIDUALS),
        inferences=prose.inferences(sheet),
        less_grave=_rows(statements, _LESS_GRAVE),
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
        terms={"The job": plan.terms(job)} | plan.learned(entries(job), members),
        later_terms={
            f"Later: {use}": learned
            for use, learned in plan.later_disclosures(job, members).items()
        },
    )


def _statements(sheet: Sheet, listed: Iterable[Entry], reader: str | None) -> list[_Statement]:
    """What everyone but the reader learns, the gravest first.

    Each finding about individuals has a sentence to itself. At a lesser gravity, one sentence
    gathers all that a subject learns.
    """
    reader_has_table = reader in sheet.among(Audience.DATA_PARTIES)
    yours = f"{reader}'s" if reader_has_table else "the others'"
    statements: dict[tuple[Gravity, Subject, str], _Statement] = {}
    for audience, finding in findings(listed):
        subject = sheet.subject(audience, but=reader)
        if subject is None:
            continue
        gravity = finding.gravity
        key = (gravity, subject, finding.words if gravity in _ABOUT_INDIVIDUALS else "")
        statement = statements.setdefault(key, _Statement(gravity, subject, []))
        statement.learned.append(finding.words.format(yours=yours))
    return list(statements.values())


def _rows(statements: Sequence[_Statement], gravities: Iterable[Gravity]) -> list[_Row]:
    rows = []
    for gravity in gravities:
        of_gravity = [each for each in statements if each.gravity is gravity]
        if of_gravity:
            rows.append(_Row(_HEADINGS[gravity], gravity.name.lower(), of_gravity))
    return rows
