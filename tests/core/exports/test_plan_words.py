import pytest

from ppdt_core.disclosure.catalogue import ROWS, rows_for
from ppdt_core.disclosure.plan import annex, as_asked, later_disclosures, later_uses
from ppdt_core.disclosure.row import Disclosure, Gravity, Topic, gravest_first
from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import TrainingOptions


def training(partition, **options):
    fields = {"run": "0" * 32, "purpose": "train", "parties": ("a", "b", "c"), "model": "m"}
    return Job(**fields, partition=partition, training=TrainingOptions(**options))


def test_every_row_has_plain_words():
    assert [row for row in ROWS if not row.plain or row.plain == row.meaning] == []


def test_a_row_cannot_be_made_without_plain_words():
    fields = vars(ROWS[0]).copy()
    del fields["plain"]
    with pytest.raises(TypeError, match="plain"):
        Disclosure(**fields)


def test_equal_words_are_equally_grave():
    assert len({(row.plain, row.gravity) for row in ROWS}) == len({row.plain for row in ROWS})


def test_what_is_about_named_records_is_gravest():
    named = {Topic.COMMON_IDS, Topic.PREDICTIONS, Topic.RECORD_PATHS}
    named |= {Topic.REASONS, Topic.COLUMN_COUNTS}
    grades = [row.gravity for row in gravest_first(ROWS)]

    assert grades == sorted(grades)
    assert {row.gravity for row in ROWS if row.topic in named} == {Gravity.PEOPLE}


@pytest.mark.parametrize("boost", [None, 3])
@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_a_training_lists_all_that_its_model_can_disclose(partition, boost):
    job = training(partition, boost=boost)
    flags = dict.fromkeys(("scores", "by_site", "explain", "unknown_as_missing"), True)
    uses = [job.model_copy(update={"purpose": purpose, **flags}) for purpose in Purpose]
    possible = {entry for use in uses if use.uses_model for entry in rows_for(use)}

    listed = {entry for use in later_uses(job) for entry in use.entries}

    assert listed == possible - set(rows_for(job))


def test_each_later_use_names_its_rules():
    assert list(later_disclosures(training("vertical"), {})) == [
        "predict (needs the miner under `predict`)",
        "predict --explain (needs the miner under `predict` and `explain`)",
        "predict --if-unknown missing (needs the miner under `predict`, and `if_unknown: missing`)",
        "evaluate (needs the miner under `evaluate`)",
        "evaluate with figures from scores (needs the miner under `evaluate` and `validate`)",
        "export (needs the miner under `export`)",
    ]


def test_a_validation_is_described_as_one():
    in_folds, by_site = (
        " ".join(annex(as_asked(training("horizontal"), folds, by_site=not folds), {}).split())
        for folds in (3, None)
    )

    assert "Cross-validate in 3 folds" in in_folds
    assert "Cross-validate site by site" in by_site
    for text in (in_folds, by_site):
        assert "one run for each fold" in text
        assert "under `validate` and `train`" in text
        assert "LATER" not in text
    for phrase in ("`by_site: true`", "each site's own class counts"):
        assert phrase in by_site
        assert phrase not in in_folds


@pytest.mark.parametrize(
    ("partition", "folds", "by_site"),
    [("horizontal", 0, False), ("horizontal", 3, True), ("vertical", None, True)],
)
def test_impossible_folds_are_the_users_error(partition, folds, by_site):
    with pytest.raises(ConfigError, match=r"folds|horizontal"):
        as_asked(training(partition), folds, by_site=by_site)
