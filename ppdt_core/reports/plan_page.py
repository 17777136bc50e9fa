"""A privacy officer's sheet, as a page to print and as text. Both have the same words."""

from collections.abc import Sequence
from typing import NamedTuple

from ppdt_core.disclosure.plan import wrapped
from ppdt_core.disclosure.row import Gravity
from ppdt_core.reports import plan_prose as prose
from ppdt_core.reports.plan_findings import Finding, findings
from ppdt_core.reports.plan_sheet import Sheet
from ppdt_core.reports.rendering import View, document
from ppdt_core.text import printable

_GRADES = {
    Gravity.PEOPLE: "About named people",
    Gravity.RECORDS: "About unnamed individuals",
    Gravity.GROUPS: "About groups",
    Gravity.TECHNICAL: "Technical details",
}
_BLANK = "_" * 70


class _Part(NamedTuple):
    """A heading, with a paragraph or with findings."""

    heading: str
    sentences: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    style: str = ""


class _Section(NamedTuple):
    heading: str
    parts: Sequence[_Part]


def plan_page(sheets: Sequence[Sheet]) -> str:
    """One printed page for each sheet."""
    articles = [
        View(
            "plan/sheet.html",
            party=sheet.party,
            title=prose.title(sheet),
            warnings=sheet.warnings,
            sections=_sections(sheet),
            opening=_opening,
            agreement=prose.agreement(sheet),
            references={**sheet.references, **sheet.fingerprints},
            attachments=prose.attachments(sheet),
        )
        for sheet in sheets
    ]
    title = prose.title(sheets[0]) if len(sheets) == 1 else "Sheets to sign"
    return document(View("plan/page.html", title=title, articles=articles))


def sheet_text(sheet: Sheet) -> str:
    reader = f", for the privacy officer of {sheet.party}" if sheet.party else ""
    lines = [printable(prose.title(sheet) + reader)]
    lines += [wrapped(each, "Note: ") for each in sheet.warnings]
    for section in _sections(sheet):
        lines += ["", printable(section.heading)]
        for part in section.parts:
            lines.append(wrapped(" ".join([f"{part.heading}:", *part.sentences]), "  "))
            lines += [
                wrapped(f"{''.join(_opening(each))} learns {each.learned}.", "  - ")
                for each in part.findings
            ]
    if attachments := prose.attachments(sheet):
        lines += ["", "Attached"]
        lines += [wrapped(f"{name}: {text}.", "  ") for name, text in attachments.items()]
    if sheet.party:
        lines += ["", wrapped(" ".join(prose.agreement(sheet)), "", indent="")]
        lines.append(f"  Name, signature and date: {_BLANK}")
    references = {**sheet.references, **sheet.fingerprints}
    return "\n".join([*lines, *(printable(f"  {k}: {v}") for k, v in references.items())])


def _sections(sheet: Sheet) -> list[_Section]:
    me, found = sheet.party, findings(sheet)
    purpose = f"“{sheet.study.purpose}”" if sheet.study else f"To be written in: {_BLANK}"
    asked = [
        _Part("Purpose", [purpose] if sheet.study or me else (), style="purpose"),
        _Part("Request", prose.request(sheet)),
        _Part("Data", prose.data(sheet)),
        _Part("Columns", prose.columns(sheet), style="columns"),
        _Part("Identifier", prose.identifier(sheet) if me and sheet.gives_data else ()),
    ]
    learned = [
        _Part(heading, (), [each for each in found if each.gravity is grade], grade.name.lower())
        for grade, heading in _GRADES.items()
    ]
    if sheet.gives_data:  # What can be worked out is about people too, and so is no detail.
        learned.insert(2, _Part("Can be worked out", prose.inferences(sheet), style="inferred"))
    terms = [
        _Part("Collusion", prose.collusion(sheet)),
        _Part("Relay", prose.connections(sheet)),
        _Part("Limits", prose.limits(sheet)),
        _Part("Retention", prose.retention(sheet) if me else ()),
        _Part("Withdrawal", prose.withdrawal(sheet) if me else ()),
    ]
    who = "the others learn" if sheet.gives_data else f"{me} learns"
    sections = {
        "What is asked": asked,
        f"What {who}, the gravest first" if me else "Who learns what, the gravest first": learned,
        "Terms": terms,
    }
    return [
        _Section(heading, [part for part in parts if part.sentences or part.findings])
        for heading, parts in sections.items()
    ]


def _opening(finding: Finding) -> tuple[str, str]:
    """The words before "learns": the occasion, and the subject."""
    if not finding.is_of_use:
        return "", finding.subject
    # An organisation's name is one word, and keeps its capital.
    is_name = " " not in finding.subject and finding.subject != "Everyone"
    subject = finding.subject if is_name else finding.subject[0].lower() + finding.subject[1:]
    return "Later, ", subject
