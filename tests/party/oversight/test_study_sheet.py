"""A study's sheet is complete, has no conditions in it, and prints on one page."""

import csv
import re
import shutil
import subprocess

import pytest

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.study import Study
from ppdt_core.jobs.study_policy import narrowest_policy
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.identity import create_identity
from ppdt_core.net.trust import fingerprint, load_certificates
from ppdt_core.reports.plan_findings import findings
from ppdt_core.reports.plan_page import plan_page, sheet_text
from ppdt_party.cli.plan_views import plan_sheet, study_html, study_sheet, study_text
from ppdt_party.oversight.signoff import FiledJob
from ppdt_party.site.site import Site
from tests.support.pages import Page

FOUR = ("eastside-clinic", "north-general", "south-infirmary", "west-university")
EAST, NORTH, SOUTH, WEST = FOUR
TWO, THREE = FOUR[:2], FOUR[:3]
CODE = "0123456789ab"
PURPOSE = "Predict readmission within 30 days, so that discharge teams can plan follow-up calls"
EVERYTHING = dict.fromkeys(
    ("explain", "export", "by_site", "external_validation", "score_trained", "predict_values"), True
)
CONDITIONS = r"(?i)\b(if|unless|may|might|whether|perhaps|otherwise|depending)\b"
JARGON = r"\b(shares|bins?|nodes?|class(es)?|miner|holders?|dealer|leaf|union|rows?)\b"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in (*FOUR, "analyst"):
        create_identity(name, folder)
    return folder


@pytest.fixture
def joined(tmp_path, keys):
    """Gives a party's configuration, with the policy that `join` would write."""

    def contact(name):
        return {"name": name, "certificate": keys / f"{name}.crt"}

    def configuration(
        partition="horizontal",
        parties=FOUR,
        me=NORTH,
        *,
        dealer=None,
        has="outcome",
        columns=("age", "ward"),
        cell=lambda row: row % 3,
        training=None,
        **study,
    ):
        study = Study.model_validate({"purpose": PURPOSE} | study)
        names = [*columns, "readmitted"] if has == "outcome" else list(columns)
        with (tmp_path / "table.csv").open("w", newline="") as file:
            rows = ([f"p{k}", *[cell(k)] * len(columns), "ny"[k % 2]] for k in range(120))
            csv.writer(file).writerows(
                row[: len(names) + 1] for row in [["mrn", *columns, "readmitted"], *rows]
            )
        table = {"path": tmp_path / "table.csv", "id": "mrn"}
        table["label"] = "readmitted" if has == "outcome" else None
        options = TrainingOptions(**training or {})
        return PartyConfig(
            **contact(me),
            key=keys / f"{me}.key",
            state=tmp_path / "state",
            models=tmp_path / "models",
            relay="relay.example.org:443",
            peers=[contact(name) for name in parties if name != me],
            miners=[contact("analyst")],
            holders=parties[:2],
            dealer=dealer,
            table=None if has == "nothing" else table,
            study=study,
            policy=narrowest_policy(study, "analyst", Partition(partition), options, names),
        )

    return configuration


def words(config):
    return " ".join(study_text(config, CODE).split())


def rows_on(config):
    """The catalogue's rows whose plain words, in any of their forms, are among the findings."""
    learned = {each.learned for each in findings(study_sheet(config, Site.of(config), CODE))}
    return {
        name
        for row, name in catalogue.NAMES.items()
        if not name.startswith("commutative.")
        for form in (row.plain, *row.plain_by_model.values())
        if form.format(yours=f"{config.name}'s") in learned
    }


# These lists come from docs/reference/disclosures.md, not from the code that chooses the rows.
STATUS = {"general.STATUS", "general.TABLE_SIZE"}
ANY_STUDY = STATUS | {"general.COLUMNS", "training.SHAPE"}
ANY_STUDY |= {"uses.PREDICTIONS", "uses.CONFUSION", "uses.FIGURES", "uses.OWNERS_FIGURES"}
HORIZONTAL = ANY_STUDY | {"training.BINS", "training.MODEL", "sets.DESCRIPTION"}
VERTICAL = ANY_STUDY | {"general.ID_COUNTS", "general.COLUMN_SIZES", "uses.RECORD_PATHS"}
VERTICAL |= {"training.OWN_NODES", "training.WINNERS", "training.ROUTES", "training.CLASS_COUNTS"}
FIRST, DEALER = {"general.UNION_OVERLAPS"}, {"general.WORK_SIZES"}
USES = {"uses.REASONS", "uses.EXPORT"}


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({}, HORIZONTAL | FIRST),
        ({"me": EAST}, HORIZONTAL),
        ({"dealer": WEST}, HORIZONTAL | FIRST | DEALER),
        ({"dealer": WEST, "me": WEST}, HORIZONTAL | FIRST),
        ({"dealer": WEST, "me": WEST, "has": "nothing"}, STATUS | DEALER),
        ({"allows": EVERYTHING}, HORIZONTAL | FIRST | USES | {"uses.SITE_FIGURES"}),
        ({"allows": {"predicted_rows": 0}}, HORIZONTAL - {"uses.PREDICTIONS"} | FIRST),
        ({"partition": "vertical", "parties": TWO}, VERTICAL | FIRST),
        ({"partition": "vertical", "parties": TWO, "me": EAST, "has": "columns"}, VERTICAL),
        ({"partition": "vertical", "parties": THREE, "dealer": SOUTH}, VERTICAL | FIRST | DEALER),
        (
            {"partition": "vertical", "parties": TWO, "allows": EVERYTHING},
            VERTICAL | FIRST | USES,
        ),
        (
            {"partition": "vertical", "parties": TWO, "training": {"match": "open"}},
            VERTICAL | FIRST | {"lowered.COMMON_IDS"},
        ),
    ],
)
def test_a_sheet_has_the_rows_that_concern_the_party_and_no_other(joined, settings, rows):
    assert rows_on(joined(**settings)) == rows


def test_a_policy_that_allows_more_than_the_study_adds_nothing_to_the_sheet(joined):
    narrow, wide = joined(), joined(allows=EVERYTHING)
    widened = narrow.model_copy(update={"policy": wide.policy})

    assert words(widened) == words(narrow) != words(wide)


def test_the_exact_rows_follow_the_sheet_only_when_asked_for(joined):
    config, exact = joined(), catalogue.uses.CONFUSION.meaning

    assert exact in " ".join(study_text(config, CODE, with_annex=True).split())
    assert exact not in words(config) + study_html(config, CODE)


def test_a_study_that_allows_the_commutative_protocol_says_what_both_protocols_disclose(joined):
    text = words(joined("vertical", THREE, training={"protocol": "commutative"}))

    assert catalogue.commutative.COLUMN_COUNTS.plain in text
    assert catalogue.training.ROUTES.plain in text
    assert "A group can be a single person" in text
    assert "follow the others' people" in text


@pytest.mark.parametrize(
    ("partition", "parties", "dealer", "me", "has"),
    [
        ("horizontal", TWO, None, EAST, "outcome"),
        ("horizontal", FOUR, None, WEST, "outcome"),
        ("horizontal", FOUR, SOUTH, NORTH, "outcome"),
        ("horizontal", THREE, SOUTH, SOUTH, "nothing"),
        ("vertical", TWO, None, EAST, "outcome"),
        ("vertical", TWO, None, NORTH, "columns"),
        ("vertical", FOUR, SOUTH, WEST, "columns"),
        ("vertical", THREE, SOUTH, SOUTH, "outcome"),
        ("vertical", THREE, SOUTH, SOUTH, "nothing"),
    ],
)
def test_no_sheet_has_a_condition_or_jargon(joined, partition, parties, dealer, me, has):
    trainings = [{}, {"protocol": "commutative"} if partition == "vertical" else {"boost": 3}]
    for allows, training in zip([{}, EVERYTHING], trainings, strict=True):
        roles = {"dealer": dealer, "has": has}
        config = joined(partition, parties, me, allows=allows, training=training, **roles)
        site = Site.of(config)
        sheets = [study_sheet(config, site, CODE)]
        for purpose in ("train", "validate"):
            job = sheets[0].job.model_dump() | {"purpose": purpose, "training": training}
            sheets.append(plan_sheet(config, site, FiledJob(job=Job(**job), miner="analyst"), CODE))
        for sheet in sheets:
            text = sheet_text(sheet).partition("What is asked")[2]
            assert re.findall(CONDITIONS, text) == re.findall(JARGON, text) == []


def test_no_plain_words_have_a_condition():
    forms = [f for row in catalogue.ROWS for f in (row.plain, *row.plain_by_model.values())]
    assert [form for form in forms if re.search(CONDITIONS, form)] == []


def test_a_horizontal_sheet_has_all_that_an_officer_asks_for(joined, keys):
    config = joined(where={"age": {"at_least": 0}}, until="2099-12-31", allows={"runs": 12})
    text = words(config)
    in_order = [
        f"Purpose: “{PURPOSE}”",
        "whose “age” is at least 0",
        "120 records. The outcome to predict is “readmitted”.",
        "age and ward",
        "identified by “mrn”. That is not used to match records, and no identifier leaves",
        "the analyst learns the prediction for each person",
        "learns from the scores",
        "The analyst can leave sites out",
        f"Each of {EAST}, {SOUTH} and {WEST} learns the whole model",
        "No two of the organisations are allowed to share",
        "relay.example.org:443",
        "The last day is 2099-12-31",
        "12 models, 5 later tests and 10,000 predictions in all",
        "keeps a whole copy of each model",
        "none expires",
        "Nothing takes back what others have learned or their own copies",
        "signature",
        f"Approval code: {CODE}",
        Site.of(config).tables.training().digest,
        *(fingerprint(load_certificates(keys / f"{n}.crt")[0]) for n in (NORTH, EAST, "analyst")),
    ]
    places = list(map(text.index, in_order))

    assert places == sorted(places)
    assert "predicted number" not in text


def test_with_fixed_sites_only_the_two_that_compute_must_not_collude(joined):
    text = words(joined(allows={"without_party": False}))

    assert f"{EAST} and {NORTH} must not share what they see" in text
    assert "leave sites out" not in text
    assert "one can do so alone" not in text


def test_a_vertical_sheet_says_how_the_identifier_leaves_and_who_has_both_results(joined):
    hidden, opened = (
        words(joined("vertical", TWO, has="columns", training={"match": match}))
        for match in ("hidden", "open")
    )

    assert f"used to match records, and leaves {NORTH} only in encrypted form" in hidden
    assert f"{EAST} learns how many people in each group have each outcome" in hidden
    assert "The analyst's own organisation has the analyst's results too" in hidden
    assert ("Nobody is told who matched" in hidden, "Nobody is told who" in opened) == (True, False)


def test_a_rare_category_is_no_sign_of_misreading(joined):
    rare, null, ticket = (
        words(joined(cell=cell))
        for cell in (
            lambda row: "ab"[row % 2] if row else "seldom",
            lambda row: ("a", "NULL")[row % 2],
            lambda row: f"T-{row}",
        )
    )

    assert "Note:" not in rare
    assert "signs of having been misread" in null
    assert "misread" not in ticket
    assert "looks like an identifier: “age” and “ward”" in ticket


def test_a_studys_words_stay_text(joined):
    hostile = "<script>alert(1)</script> {yours} \x1b[2J\n\u202e"
    plain, odd = (
        joined(purpose=text, where={"ward": ["a", text]}, cell=lambda _: "a")
        for text in ("x", hostile)
    )

    assert Page(study_html(odd, CODE)).tags == Page(study_html(plain, CODE)).tags
    assert words(odd).count(r"<script>alert(1)</script> {yours} \x1b[2J\n\u202e") == 2


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_sheet_prints_on_one_page_of_either_size(joined, tmp_path):
    study = {"columns": [f"lab_result_no_{k}" for k in range(30)], "allows": EVERYTHING}
    study["where"] = {"lab_result_no_1": {"at_least": 0}, "lab_result_no_2": {"below": 65}}
    study["purpose"] = (f"{PURPOSE}. " * 4)[:300]
    sheets = []
    for partition, parties, dealer in [("horizontal", FOUR, WEST), ("vertical", TWO, None)]:
        config = joined(partition, parties, dealer=dealer, **study)
        site = Site.of(config)
        of_study = study_sheet(config, site, CODE)
        filed = FiledJob(job=of_study.job, miner="analyst")
        sheets += [of_study, plan_sheet(config, site, filed, CODE)]
    for size in ("A4", "letter"):
        page, pdf = tmp_path / f"{size}.html", tmp_path / f"{size}.pdf"
        page.write_text(plan_page(sheets).replace("@page {", f"@page {{ size: {size};"))
        flags = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-pdf-header-footer"]
        command = ["chromium", *flags, f"--print-to-pdf={pdf}", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True, timeout=120)

        assert len(re.findall(rb"/Type /Page\b", pdf.read_bytes())) == len(sheets)
