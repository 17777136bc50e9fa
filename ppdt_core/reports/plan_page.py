"""A plan for privacy officers: a sheet to sign for each job and organisation, and then annexes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element

from ppdt_core.disclosure import plan
from ppdt_core.disclosure.catalogue import Audience, Entry, entries
from ppdt_core.disclosure.plain_words import Gravity, findings
from ppdt_core.reports import plan_prose as prose
from ppdt_core.reports.markup import element
from ppdt_core.reports.page import Content, audiences, bullets, hint, note, page, pairs
from ppdt_core.reports.plan_sheet import Sheet, Subject

_HEADINGS = {
    Gravity.PEOPLE: "About named people",
    Gravity.RECORDS: "About unnamed individuals",
    Gravity.GROUPS: "About groups",
    Gravity.TECHNICAL: "Technical details",
}
_SIGNED_CERTIFICATES = 4  # more go in the annex


def plan_page(sheets: Sequence[Sheet]) -> str:
    # The organisations in one job have one annex.
    jobs = groupby(sheets, key=lambda sheet: (sheet.job, sheet.miner))
    body = [*map(_sheet, sheets), *(_annex(next(same)) for _, same in jobs)]
    title = prose.title(sheets[0].job) if len(body) == len(sheets) + 1 else "Jobs to approve"
    return page(title, ["plan_page.css"], *(body or [element("article", "No job is waiting.")]))


def _sheet(sheet: Sheet) -> Element:
    me = sheet.party
    sentences, command = prose.withdrawal(sheet)
    withdrawal = [_text(sentences), *([element("code", command)] if command else [])]
    later = prose.later(sheet)
    return element(
        "article",
        hint(f"For the privacy officer of {me}"),
        element("h1", prose.title(sheet.job)),
        _text(prose.request(sheet)),
        *map(note, sheet.warnings),
        _section(f"What {me} gives", _text(prose.gives(sheet))),
        _section("What the others learn, the gravest first", *_learned(sheet)),
        element(
            "div",
            _section("Who must not collude", _text(prose.collusion(sheet))),
            _section("What is kept", _text(prose.kept(sheet))),
            _section("How to withdraw", *withdrawal),
            *([_section("Later uses", _text(later))] if later else []),
            class_="terms",
        ),
        _signature(sheet),
        class_="sheet",
    )


def _learned(sheet: Sheet) -> Iterator[Element]:
    graded = _sentences(sheet, entries(sheet.job), sheet.party)
    rows = [_row(_HEADINGS[each], bullets(items), each.name) for each, items in graded.items()]
    # What can be worked out may be about people, so it must not pass for a detail.
    inferred = _row("What can be worked out", _text(prose.inferences(sheet)), "INFERRED")
    rows.insert(sum(gravity <= Gravity.RECORDS for gravity in graded), inferred)
    yield element("div", *rows, class_="findings")
    yield hint(f"{sheet.party} learns the same about the others where it has the same role.")


def _sentences(
    sheet: Sheet, listed: Iterable[Entry], reader: str | None
) -> dict[Gravity, list[Element]]:
    """Of everyone but the reader. Below the gravest, one sentence has all that a subject learns."""
    has_table = reader in sheet.among(Audience.DATA_PARTIES)
    yours = f"{reader}'s" if has_table else "the others'"
    merged: dict[tuple[Gravity, Subject, str], list[str]] = {}
    for audience, (gravity, words, _) in findings(listed):
        if subject := sheet.subject(audience, but=reader):
            apart = words if gravity <= Gravity.RECORDS else ""
            merged.setdefault((gravity, subject, apart), []).append(words.format(yours=yours))
    graded: dict[Gravity, list[Element]] = {}
    for (gravity, subject, _), parts in merged.items():
        sentence = f"{subject.condition} learns {'; also '.join(parts)}. "
        others = element("span", subject.others, class_="hint")
        graded.setdefault(gravity, []).append(
            element("span", element("b", subject.names), sentence, others)
        )
    return graded


def _signature(sheet: Sheet) -> Element:
    lines = (element("div", label) for label in ("Name and position", "Signature", "Date"))
    fits = len(sheet.certificates) <= _SIGNED_CERTIFICATES
    origin = (
        f"Keep this sheet within {sheet.party}."
        if sheet.policy
        else f"{sheet.miner} prepared this sheet. {sheet.party}'s data steward can print its own, "
        "with the columns and the approval code: ppdt-party plan party.yaml --format html"
    )
    return element(
        "footer",
        element("p", element("b", f"For {sheet.party}, I agree to this job."), f" {origin}"),
        element("div", *lines, class_="lines"),
        pairs(sheet.references, "references"),
        *([_certificates(sheet)] if fits else []),
    )


def _certificates(sheet: Sheet) -> Element:
    return element("div", *(element("div", each) for each in sheet.certificates), class_="prints")


def _annex(sheet: Sheet) -> Element:
    job, sections = sheet.job, []
    if uses := plan.later_uses(job):
        rows = (
            _row(
                f"To {prose.use_name(use.job)}",
                bullets(s for each in _sentences(sheet, use.entries, None).values() for s in each),
                "USE",
            )
            for use in uses
        )
        sections.append(_section("What later uses add", element("div", *rows, class_="findings")))
    if sheet.holding and len(sheet.holding.columns) > prose.NAMED_COLUMNS:
        columns = element("p", ", ".join(sheet.holding.columns))
        sections.append(_section(f"All of {sheet.party}'s columns", columns))
    if len(sheet.certificates) > _SIGNED_CERTIFICATES:
        sections.append(_section("Certificates", _certificates(sheet)))
    # A list of only those who are certain would read as the whole audience.
    members = {each: names for each, names in sheet.members.items() if not sheet.perhaps.get(each)}
    exact = _section(
        "The exact terms, for a technical reader",
        hint(
            "The software checks each message against these. The miner is the analyst, a party an "
            "organisation, the class the outcome, a node a group, and a bin a category or range. "
            "The holders compute"
            + ("." if plan.lacks_dealer(members) else ", and the dealer supplies random numbers.")
        ),
        audiences({"The job": plan.terms(job)} | plan.learned(entries(job), members)),
        audiences(
            {f"Later: {use}": rows for use, rows in plan.later_disclosures(job, members).items()}
        ),
    )
    return element(
        "article",
        hint("Annex"),
        element("h1", prose.title(job)),
        pairs(sheet.references, "references"),
        *sections,
        exact,
        class_="annex",
    )


def _section(heading: str, *content: Content) -> Element:
    return element("section", element("h2", heading), *content)


def _row(heading: str, content: Element, style: str) -> Element:
    return element("div", element("h3", heading), content, class_=style.lower())


def _text(sentences: Sequence[str]) -> Element:
    return element("p", " ".join(sentences))
