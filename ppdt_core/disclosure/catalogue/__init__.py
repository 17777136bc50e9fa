"""The catalogue: everything that leaves a party unmasked, and who may receive it.

Each row is one constant, in the file of its subject. Code that discloses something names its row,
as in `reveal(engine, catalogue.vertical.WINNERS, engine.holders, labels)`, and the party's outlet
lets the message go only if that row applies to the job and the receiver is in its audience. Plans,
the officer's sheet, the ledger's explanations and the table in docs/security.md are made from the
same rows.

A party's description of itself and the text of a failure name their row too, but the outlet only
records them, because there may be no job to check them against.

A ledger is explained by the edition that it was written under, so a released row is never changed.
To change the catalogue after a release:

1. Raise `EDITION` by one.
2. Move each row that goes or changes to `past_disclosures`, with the old edition as `until`.
3. Give each new row the next unused number, and the new edition as `since`.
4. Run `python -m ppdt_core.disclosure.docs_table docs/security.md`.
"""

from ppdt_core.disclosure.catalogue import (
    boosting,
    commutative,
    evaluation,
    general,
    horizontal,
    matching,
    prediction,
    vertical,
)
from ppdt_core.disclosure.row import Disclosure, rows_in
from ppdt_core.jobs.job import Job

EDITION = 3

_SUBJECTS = (general, matching, horizontal, vertical, commutative, prediction, evaluation, boosting)

# Each row's name as the code spells it, such as "vertical.WINNERS".
NAMES = {
    row: f"{subject.__name__.rpartition('.')[2]}.{name}"
    for subject in _SUBJECTS
    for name, row in rows_in(subject).items()
}
ROWS = tuple(sorted(NAMES, key=lambda row: row.number))


def rows_for(job: Job) -> list[Disclosure]:
    return [row for row in ROWS if row.applies_to(job)]
