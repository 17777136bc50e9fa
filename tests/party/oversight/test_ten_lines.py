"""A default training's disclosures fit in ten lines, and the manual lists all the rows."""

import re
from itertools import product

import pytest

from manual.disclosures import in_plain_words, pages
from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.plan import annex
from ppdt_core.disclosure.row import Audience, rows_in
from ppdt_core.errors import RefusedError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.reports.plan_page import plan_page
from ppdt_core.reports.plan_sheet import Sheet
from ppdt_party.cli.plan_views import plan_text
from ppdt_party.oversight.signoff import SignOff
from tests.support.federation import Federation, mixed
from tests.support.pages import Page

JARGON = r"\b(shares|bins?|nodes?|class(es)?|miner|holders?|dealer|lea(f|ves)|union|rows?|IDs?)\b"
default_trainings = pytest.mark.parametrize(
    ("partition", "boost", "dealer"),
    list(product(["horizontal", "vertical"], [None, 30], [[], ["broker"]])),
)


def default_training(partition, boost, dealer):
    """The job under the default floor, its audiences' members, and the rows that anyone hears."""
    owners = ["bank", "telecom"]
    fields = {"run": "0" * 32, "purpose": "train", "parties": owners + dealer, "model": "m"}
    job = Job(**fields, partition=partition, training=TrainingOptions(min_branch=5, boost=boost))
    members = {
        Audience.MINER: ["analyst"],
        Audience.DATA_PARTIES: owners,
        Audience.FIRST_PARTY: ["bank"],
        Audience.CLASS_PARTIES: owners if partition == "horizontal" else ["bank"],
        Audience.HOLDERS: owners,
        Audience.DEALER: dealer,
    }
    rows = [r for r in catalogue.rows_for(job) if dealer or r.audience is not Audience.DEALER]
    return job, members, rows


@default_trainings
def test_a_plan_says_it_all_in_ten_printed_lines(partition, boost, dealer):
    job, members, rows = default_training(partition, boost, dealer)
    lines = in_plain_words(catalogue.rows_for(job))
    assert len(lines) <= 10
    assert max(map(len, lines)) <= 96  # The line's number takes the rest of 100 characters.
    assert not re.search(JARGON, " ".join(lines))
    for row, known in product(rows, (members, {})):
        assert any(line.endswith(f" learns {row.plain}.") for line in lines)
        assert "".join(row.meaning.split()) in "".join(annex(job, known).split())
    assert not set(rows) & set(rows_in(catalogue.lowered).values())


@default_trainings
def test_a_sheet_says_it_all_in_ten_lines_and_claims_no_more(partition, boost, dealer):
    job, members, rows = default_training(partition, boost, dealer)
    html = plan_page([Sheet(job=job, covered=[job], party="bank", members=members)])
    sheet = re.search('"sheet">(.*?)</article>', html, re.S)[1]
    text = " ".join("".join(Page(sheet).texts).split())

    assert 0 < sheet.count("<li>") <= 10
    for row in rows:
        assert row.plain_for([job]) in text or members[row.audience] == ["bank"]
    assert "The analyst's own organisation has the analyst's results too" in text
    assert "learns from the scores" in text
    assert "quota of predictions can bound that" in text
    assert "no proof of privacy" in text
    assert ("chosen because they predict the outcome" in text) == (partition == "vertical")


def test_the_reference_has_every_row_whole_under_its_audience_and_its_ledger_name():
    sections = pages()["reference/disclosures.md"].split("\n## ")
    for row in catalogue.ROWS:
        points = "".join(f"\n- {point}" for point in row.points)
        (section,) = (each for each in sections if points in each)
        (entry,) = (each for each in section.split("\n### ") if points in each)
        assert section.partition("\n")[0].lower().endswith(f"to {row.audience}")
        assert entry.startswith(f"`{row.topic}`")


def test_shares_has_at_most_30_rows():
    possible = set()
    for purpose, partition, boost, match in product(
        Purpose, Partition, [None, 3], ["open", "hidden"]
    ):
        flags = dict.fromkeys(("scores", "explain", "unknown_as_missing", "by_site"), True)
        options = TrainingOptions(boost=boost, match=match, pruning="raise")
        job = Job.model_construct(purpose=purpose, partition=partition, training=options, **flags)
        possible |= set(catalogue.rows_for(job))

    assert len(possible) <= 30
    assert possible == set(catalogue.ROWS) - set(rows_in(catalogue.commutative).values())


@pytest.mark.parametrize("boost", [None, 30])
def test_a_steward_is_told_of_pruning_only_if_there_is_any(boost):
    policy = Policy.allowing_everything("miner").model_copy(update={"approve_jobs": True})
    sites = Federation([mixed(), mixed(seed=1)], policy=policy)
    with pytest.raises(RefusedError, match="approve_jobs"):
        sites.train(TrainingOptions(boost=boost))
    site = sites.sites["p1"]
    (filed,) = SignOff(site).pending(site.tables.training()).values()

    text = plan_text(site, filed)

    for option in ("algorithm c45", "pruning replace", "confidence 0.25"):
        assert (option in text) == (not boost)
