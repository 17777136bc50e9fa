import random
import unicodedata
from collections import defaultdict

import pytest

from ppdt_core.tables.row_ids import in_one_spelling
from ppdt_core.tables.table import IdFormat

TAGGED = ["gmail.com"] * 4 + ["outlook.com", "hotmail.com", "icloud.com", "proton.me"]
OTHERS = ["yahoo.com", "gmx.de", "firm.example", "bücher.example", "straße.de", "strasse.de"]
IN_ASCII = {"bücher.example": "xn--bcher-kva.example", "straße.de": "xn--strae-oqa.de"}


def people(rng, count):
    """Few names, so that many differ only in a dot, a tag or the domain."""
    found = {}
    while len(found) < count:
        domain = rng.choice(TAGGED + OTHERS)
        marks = ["", ".", "_", "-", "+"] if domain in OTHERS else ["", ".", "_"]
        last = rng.choice(["lee", "khan", *(["weiß", "weiss", "josé"] * (domain in OTHERS))])
        local = f"{rng.choice(['ann', 'bo', 'cy'])}{rng.choice(marks)}{last}{rng.randrange(150)}"
        account = local.replace(".", "") if domain == "gmail.com" else local
        found.setdefault((account, domain), (local, domain))
    return list(found.values())


def spelled(rng, local, domain):
    """An address as it is typed or exported, and whether it has a typo."""

    def at_times(share):
        return rng.random() < share

    if domain in TAGGED and at_times(0.02):
        local += rng.choice(["+shop", "+bank.2024"])
    if domain == "gmail.com":
        local = local.replace(".", "") if at_times(0.06) else local
        domain = "googlemail.com" if at_times(0.01) else domain
    domain = IN_ASCII.get(domain, domain) if at_times(0.05) else domain
    has_typo = at_times(0.004)
    text = f"{local.capitalize() if at_times(0.2) else local}@{domain[has_typo:]}"
    text = unicodedata.normalize("NFD", text) if at_times(0.02) else text
    forms = ["mailto:{}", '"Lee, A." <{}>', "{}.", "{};", "\u200b{}"]
    return rng.choice(forms).format(text) if at_times(0.015) else text, has_typo


def test_every_customer_without_a_typo_is_found_and_no_two_merge():
    rng = random.Random(0)
    everyone = people(rng, 12_000)
    tables = [{n: spelled(rng, *everyone[n]) for n in range(s, s + 10_000)} for s in (0, 2_000)]
    common, found = range(2_000, 10_000), {}
    for form in (IdFormat.CASELESS, IdFormat.EMAIL):
        ours, theirs = (
            dict(zip(table, in_one_spelling((t for t, _ in table.values()), form), strict=True))
            for table in tables
        )
        found[form] = {n for n in common if ours[n] == theirs[n]}
        print(form, len(found[form]))
    owners = defaultdict(set)
    for person, key in (*ours.items(), *theirs.items()):
        owners[key].add(person)
    assert max(map(len, owners.values())) == 1
    assert found["email"] >= {n for n in common if not (tables[0][n][1] or tables[1][n][1])}
    assert found["email"] > found["caseless"]
    assert in_one_spelling(owners, IdFormat.EMAIL) == list(owners)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("MAILTO:Ann%2Bx@GoogleMail.com?subject=Hi", "ann@gmail.com"),
        ("Lee, Ann <a.lee @ firm.example.>", "a.lee@firm.example"),
        ("'a@b.de' <mailto:A@b.de>", "a@b.de"),
        ("ａｎｎ＠BÜCHER。example", "ann@xn--bcher-kva.example"),
        ("a.lee+x@hotmail.com", "a.lee@hotmail.com"),
        ("a.lee+x@gmail.com.example", "a.lee+x@gmail.com.example"),
        ("+x@gmail.com", "+x@gmail.com"),
        ("A.B@gmail.com|North", "ab@gmail.com|north"),
        *((text, "") for text in ("none", "@b.de", "a@.", "ann lee@b.de", "a@b.de, c@d.de")),
        ("a@b.de, Cy <c@d.de>", ""),
    ],
)
def test_an_address_has_one_spelling_and_anything_else_is_blank(text, expected):
    assert in_one_spelling([text], IdFormat.EMAIL) == [expected]
