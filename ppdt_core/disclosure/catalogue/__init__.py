"""The catalogue: everything that leaves a party unmasked, and who may receive it.

Each row is one constant, in the file of its subject. Code that discloses something names its row,
as in `reveal(engine, catalogue.training.WINNERS, engine.holders, labels)`, and the party's outlet
lets the message go only if that row applies to the job and the receiver is in its audience. Plans,
the officer's sheet, the ledger's explanations and docs/reference/disclosures.md are made from the
same rows. This search lists every step in which a party discloses anything:

    grep -rnE 'catalogue[.][a-z]+[.][A-Z]' ppdt_party --include='*.py'

A party's description of itself and the text of a failure name their row too, but the outlet only
records them, because there may be no job to check them against. A search for `shareable=True`
lists the failures that leave in their own words. The answer to gRPC's health check, which says
whether a daemon is waiting for its table, comes under `general.STATUS` but is not recorded.

A ledger is explained by the edition that it was written under. No ledger, approval or digest holds
a row's words, so a rewording that keeps the meaning needs no new edition. To change what is
disclosed after a release:

1. Add that release's rows to `past_editions.yaml`.
2. Raise `EDITION` by one, and change the rows.
3. Run `make docs`.
"""

from ppdt_core.disclosure.catalogue import commutative, general, lowered, sets, training, uses
from ppdt_core.disclosure.row import Disclosure, rows_in
from ppdt_core.jobs.job import Job

EDITION = 3

# Each row's name as the code spells it, such as "training.WINNERS".
NAMES = {
    row: f"{subject.__name__.rpartition('.')[2]}.{name}"
    for subject in (general, training, uses, sets, lowered, commutative)
    for name, row in rows_in(subject).items()
}
ROWS = tuple(NAMES)


def rows_for(job: Job) -> list[Disclosure]:
    return [row for row in ROWS if row.applies_to(job)]
