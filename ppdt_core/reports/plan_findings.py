"""Who learns what, for one sheet: a sentence for every row of the catalogue that concerns it."""

from typing import NamedTuple

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Audience, Disclosure, Gravity, gravest_first
from ppdt_core.exports.wording import listed
from ppdt_core.reports.plan_sheet import Sheet

# These audiences are never named.
_SUBJECTS = {
    Audience.MINER: "The analyst",
    Audience.EVERYONE: "Everyone",
    Audience.MINER_AND_DATA_PARTIES: "The analyst, like each organisation with a table,",
}
# These are called by their role where the sheet's writer cannot know all who have it.
_ROLES = {
    Audience.DATA_PARTIES: "Each organisation with a table",
    Audience.FIRST_PARTY: "One organisation with a table",
    Audience.CLASS_PARTIES: "Whoever has the outcome column",
    Audience.HOLDERS: "Each of the two that compute",
    Audience.DEALER: "The supplier of random numbers",
}
_MOST_NAMED = 4


class Finding(NamedTuple):
    """One sentence: "{subject} learns {learned}."."""

    gravity: Gravity
    subject: str
    learned: str
    is_of_use: bool  # Only using a finished model discloses it.


def findings(sheet: Sheet) -> list[Finding]:
    """The gravest first. A party with a table is told what others learn, and one without what it
    learns itself, since nothing is disclosed about it.
    """
    jobs = {row: [job for job in sheet.covered if row.applies_to(job)] for row in catalogue.ROWS}
    has_table = sheet.party in sheet.among(Audience.DATA_PARTIES)
    yours = f"{sheet.party}'s" if has_table else "the others'"
    found = []
    for row in gravest_first(row for row in catalogue.ROWS if jobs[row]):
        if subject := _subject(sheet, row.audience):
            disclosing = [job for each in jobs if _reads_alike(each, row) for job in jobs[each]]
            learned = row.plain_for(disclosing).format(yours=yours)
            is_of_use = all(job.uses_model for job in disclosing)
            found.append(Finding(row.gravity, subject, learned, is_of_use))
    return found


def _reads_alike(row: Disclosure, other: Disclosure) -> bool:
    return (row.audience, row.plain) == (other.audience, other.plain)


def _subject(sheet: Sheet, audience: Audience) -> str | None:
    """None if the row does not concern the sheet's party."""
    sure, unsure = sheet.among(audience), sheet.perhaps_among(audience)
    if not sheet.gives_data:
        if audience is Audience.EVERYONE:
            return _SUBJECTS[audience]
        return sheet.party if sheet.party in (*sure, *unsure) else None
    if audience in _SUBJECTS:
        return _SUBJECTS[audience]
    others = [name for name in sure if name != sheet.party]
    if len(others) > _MOST_NAMED or any(name != sheet.party for name in unsure):
        if audience is Audience.CLASS_PARTIES and sheet.party in sure:
            return "Anyone else who has the outcome column"
        return _ROLES[audience]
    if len(others) > 1:
        return f"Each of {listed(others)}"
    return others[0] if others else None
