"""A study's outcome, predictors and cohort, against the same table as pandas filters it."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.exports.render import as_json
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.study import Study
from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import Match, TrainingOptions
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.model.prediction import outputs
from ppdt_core.settings import validated
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import NominalColumn
from ppdt_miner.predicting import added_up
from ppdt_party.site.files import FileTables
from ppdt_party.site.ids import index_of
from ppdt_party.site.in_place.duck import Duck
from ppdt_party.site.sketch import SketchKey
from tests.support.engines import POSTGRES, SPARK, needs_postgres, use_settings
from tests.support.federation import Federation, mixed
from tests.support.predicting import opened
from tests.support.reference import assert_same_tree

HOSTILE_NAME, HOSTILE_VALUE = 'w"; DROP TABLE cells; -- {0} _x $1', "x' OR '1'='1 %s \\ {}"
SOURCES = ["memory", "csv"]
ADULTS = {"age": {"at_least": 18}, "ward": ["A", "b"]}


def patients(rows=120):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"p{n}" for n in range(rows)],
            "age": rng.integers(10, 25, rows).astype(float),
            "ward": rng.choice(["a", "b", "c"], rows),
            "dose": rng.normal(size=rows).round(6),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) * 5, "h"),
            HOSTILE_NAME: rng.choice([HOSTILE_VALUE, "plain"], rows),
            "died": rng.choice(["yes", "no"], rows),
        }
    )
    frame["back"] = np.where((frame.age > 20) ^ (frame.dose > 0.5), "yes", "no")
    for name in ("age", "ward", "dose", "seen"):
        frame.loc[rng.random(rows) < 0.08, name] = None
    return frame


@pytest.fixture
def stored(tmp_path, engines):
    """Saves a frame, and gives the settings that read it."""

    def store(frame, source="memory", **settings):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        frame.to_csv(path, index=False)
        if source in ("memory", "csv"):
            return {"path": path, "in_place": source == "csv", **settings}
        query = f"FROM read_csv('{path}', auto_type_candidates = ['DOUBLE', 'TIMESTAMP'])"
        return engines.made_by(source, query) | settings

    return store


def tables_of(table, partition=None, **study):
    config = SimpleNamespace(
        name="p1",
        policy=Policy(partition=partition),
        table=TableSettings(**table),
        prediction_table=None,
        holdout_table=None,
        study=Study(purpose="test", **study),
    )
    return FileTables(config)


def kept_ids(dataset):
    return sorted(each for batch in dataset.id_batches() for each in batch)


def cells_by_id(table):
    def cells(column):
        if isinstance(column, NominalColumn):
            return np.array([*column.values, None], object)[column.codes]
        return column.numbers

    columns = {c.name: cells(c) for c in (*table.features, table.label)}
    return pd.DataFrame(columns, index=row_ids(table)).sort_index()


FILTERS = {
    "closed range": ({"AGE": {"at_least": 18, "at_most": 20}}, lambda t: t.age.between(18, 20)),
    "open range": ({"age": {"above": 18, "below": 21}}, lambda t: t.age.isin([19, 20])),
    "many numbers": ({"dose": {"above": 0}, "ward": "A"}, lambda t: (t.dose > 0) & (t.ward == "a")),
    "numeric codes": ({"age": ["18.0", 19, "x"]}, lambda t: t.age.isin([18, 19])),
    "whole days": (
        {"seen": {"above": "2024-01-03", "at_most": "2024-01-10"}},
        lambda t: (t.seen >= "2024-01-04") & (t.seen < "2024-01-11"),
    ),
    "one day": ({"seen": "2024-01-05"}, lambda t: t.seen.dt.day == 5),
    "hostile": ({HOSTILE_NAME: [HOSTILE_VALUE]}, lambda t: t[HOSTILE_NAME] == HOSTILE_VALUE),
    "the outcome": ({"back": "yes"}, lambda t: t.back == "yes"),
}


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize(
    ("source", "case"),
    [
        *(("memory", case) for case in FILTERS),
        *(("csv", case) for case in ("many numbers", "one day", "hostile")),
        *(pytest.param("csv", c, marks=pytest.mark.slow) for c in ("open range", "the outcome")),
        *(
            pytest.param(*engine.values, case, marks=engine.marks)
            for engine in (POSTGRES, SPARK)
            for case in ("many numbers", "whole days", "hostile")[engine is SPARK :]
        ),
    ],
)
def test_the_cohort_has_the_rows_that_pandas_keeps(stored, source, case):
    where, keeps = FILTERS[case]
    frame = patients()
    kept = frame[keeps(frame)][["id", "age", "ward", "back"]]
    study = {"outcome": "back", "columns": ["ward", "age"], "where": where}
    dataset = tables_of(stored(frame, source), "horizontal", **study).training()
    expected = read_table(TableSettings(**stored(kept, label="back")))
    pd.testing.assert_frame_equal(cells_by_id(dataset.table()), cells_by_id(expected))
    assert dataset.missing_cells("age") == kept.age.isna().sum()
    assert dataset.rows_by_category("ward").tolist() == kept.groupby("ward").size().tolist()
    assert f"keeps {len(kept)} of the 120 rows" in dataset.overview(None)


def test_no_text_of_a_study_is_in_a_query(stored, monkeypatch):
    queries, batches = [], Duck.batches
    monkeypatch.setattr(Duck, "batches", lambda db, q: queries.append(q) or batches(db, q))
    where = {HOSTILE_NAME: [HOSTILE_VALUE], "dose": ["1) OR (1=1", patients().dose[0]]}
    frame = patients().assign(**{HOSTILE_NAME: HOSTILE_VALUE})
    assert kept_ids(tables_of(stored(frame, "csv"), where=where).training()) == ["p0"]
    assert not any(text in " ".join(queries) for text in ("DROP", "'1'='1", "1=1"))


@pytest.mark.parametrize("source", SOURCES)
def test_a_filter_may_use_part_of_the_id_but_no_ignored_column(stored, source):
    frame = pd.DataFrame(
        {"who": [1, 1, 2, 3], "year": [2019, 2020, 2020, 2021], "site": list("xxxy"), "a": 1}
    )
    table = stored(frame, source, id=["who", "year"], columns={"site": "ignore"})
    dataset = tables_of(table, where={"year": {"at_least": 2020}, "site": "x"}).training()
    assert [each.name for each in dataset.features] == ["a"]
    assert [each.values for each in dataset.table().ids] == [("1", "2", "3"), ("2020", "2021")]


@pytest.mark.parametrize("source", SOURCES)
def test_types_are_those_of_the_whole_table(stored, source):
    days = ["01/02/2024", "03/02/2024", "25/02/2024"]  # Only the last shows that days come first.
    frame = pd.DataFrame({"stage": ["1", "2", "X"], "day": days, "keep": list("yyn")})
    stage, day, _ = (
        tables_of(stored(frame, source), where={"keep": "y"}).training().table().features
    )
    assert stage.values == ("1", "2")
    assert np.diff(day.numbers).tolist() == [2]


@pytest.mark.usefixtures("as_if_large")
def test_outcomes_and_weights_in_place_are_the_cohorts(stored):
    frame = patients().assign(w=np.arange(120) + 1.0).dropna()
    table = stored(frame, "csv", weight="w")
    study = {"outcome": "dose", "columns": ["seen"], "where": {"w": {"below": 60}}}
    dataset, kept = tables_of(table, **study).training(), frame[frame.w < 60]
    assert dataset.largest_weight() == kept.w.max()
    assert dataset.outline.outcome.numbers.min() == kept.dose.min()
    assert dataset.distinct_numbers("dose", 1000).tolist() == sorted(kept.dose)
    assert len(dataset.distinct_numbers("seen", 1000)) == len(kept)


def test_what_is_outside_the_study_changes_neither_digest_nor_sketch(stored):
    frame, study = patients(), {"outcome": "back", "columns": ["age"], "where": ADULTS}
    other = frame[frame.ward != "c"].assign(dose=lambda t: [*range(len(t) - 1), "unreadable"])
    one, two = (tables_of(stored(t, label="died"), **study).training() for t in (frame, other))
    assert one.digest == two.digest
    key = SketchKey("seeded", 256)
    assert one.sketch(key, with_ids=True) == two.sketch(key, with_ids=True)


def test_a_sites_own_label_is_no_predictor_of_another_outcome(stored):
    dataset = tables_of(stored(patients(), label="died"), outcome="back").training()
    assert dataset.label.name == "back"
    assert [each.name for each in dataset.features] == ["age", "ward", "dose", "seen", HOSTILE_NAME]


def test_a_listed_category_that_no_row_has_is_told_only_to_the_steward(stored):
    dataset = tables_of(stored(patients()), where={"ward": ["a", "bb"]}).training()
    assert "lists bb for 'ward', which no row has" in dataset.overview(None)
    assert not any("bb" in each for each in dataset.warnings(None))


def test_letter_case_counts_where_the_steward_says_so(stored):
    table = stored(pd.DataFrame({"id": [1, 2], "gene": ["A", "a"]}), case_sensitive=True)
    assert kept_ids(tables_of(table, where={"gene": "a"}).training()) == ["2"]


def test_a_faulty_id_is_named_by_its_row_in_the_file_and_only_in_the_cohort(stored, caplog):
    frame = pd.DataFrame({"id": ["a", None, "a", None], "year": [1, 1, 2, 2]})
    with pytest.raises(DataError, match="blank IDs") as raised:
        index_of("p1", tables_of(stored(frame), where={"year": 2}).training().table())
    assert "duplicate" not in raised.value.cause
    assert "data row 4." in caplog.text


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"outcome": "bak", "columns": ["agee"], "where": {"war": "a"}}, "'bak', 'agee', 'war'"),
        ({"columns": ["died"]}, "needs 'died', which p1's table lacks or ignores"),
        ({"where": {"died": "no"}}, "needs 'died', which p1's table lacks or ignores"),
        ({"where": {"ward": {"above": 1}}}, "that column has categories"),
        ({"where": {"seen": {"at_least": 2020}}}, "that column has dates"),
        ({"where": {"ward": "z"}}, "no row in the study's cohort.*lists z"),
    ],
)
def test_a_study_that_does_not_fit_the_table_names_the_cause(stored, study, message):
    with pytest.raises(DataError, match=message):
        tables_of(stored(patients(), columns={"died": "ignore"}), "horizontal", **study).training()


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({}, "set at_least, above"),
        ({"at_least": "5", "at_most": "4"}, "nothing is at least 5 and at most 4"),
        ({"at_least": "5", "below": "5"}, "nothing is at least 5 and below 5"),
        ({"above": "2024-01-01", "below": "2024-01-02"}, "nothing is above"),
        ({"at_least": "1", "above": "1"}, "either at_least or above"),
        ({"at_least": "1", "at_most": "2024-01-01"}, "two numbers, or two dates"),
        ({"at_least": "adult"}, "expected a finite number, or a date"),
        ({"min": "1"}, "min: unknown key"),
        ([], "1 or more entries"),
        (["a", None], "a blank cannot be listed"),
    ],
)
def test_a_condition_that_makes_no_sense_is_refused_at_its_place(condition, message):
    with pytest.raises(ConfigError, match=rf"where\.age.*{message}"):
        validated(Study, {"purpose": "test", "where": {"age": condition}}, "topology.yaml")


def sites_with(tables, partition, holdouts=None, **study):
    sites, study = Federation([mixed()] * len(tables), partition), Study(purpose="test", **study)
    for n, table in enumerate(tables):
        use_settings(sites, f"p{n + 1}", table, holdouts and holdouts[n], study)
    return sites, {"study": study.digest()}


def adults(frame):
    return frame[(frame.age >= 18) & frame.ward.isin(["a", "b"])]


def plain_tree(stored, frame, *columns):
    table = read_table(TableSettings(**stored(frame[[*columns, "back"]], label="back")))
    return as_json(plain.train(table, TrainingOptions()))


def test_horizontal_sites_train_and_evaluate_on_the_cohort_and_score_everyone(stored):
    frame = patients(240)
    tables = [stored(frame[:80], "csv"), stored(frame[80:160]), stored(frame[160:], label="died")]
    study = {"outcome": "back", "columns": ["age", "dose"], "where": ADULTS}
    sites, job = sites_with(tables, "horizontal", **study)
    assert_same_tree(as_json(sites.train(**job)), plain_tree(stored, adults(frame), "age", "dose"))
    for name, own in (("p1", frame[:80]), ("p3", frame[160:])):
        tables, piece = sites.sites[name].tables, sites.piece(name)
        assert kept_ids(tables.holdout(piece)) == sorted(adults(own).id)
        assert tables.prediction(piece).rows == 80
    without_ward = stored(frame[160:].drop(columns="ward"))
    use_settings(sites, "p3", stored(frame[160:]), without_ward, sites.sites["p3"].study)
    with pytest.raises(DataError, match="holdout_table lacks 'ward'"):
        sites.sites["p3"].tables.holdout(sites.piece("p3"))


def by_columns(stored, frame):
    parts = (["ward", "seen"], ["age", "dose"], ["died", "back"])
    return [stored(frame[["id", *names]]) for names in parts]


@pytest.mark.parametrize("match", [Match.OPEN, pytest.param(Match.HIDDEN, marks=pytest.mark.slow)])
def test_vertical_parties_each_apply_their_part_even_with_no_predictor_left(stored, match):
    frame = patients(240)
    study = {"outcome": "back", "columns": ["age"], "where": ADULTS}
    sites, job = sites_with(by_columns(stored, frame), "vertical", **study)
    tree = sites.train(TrainingOptions(match=match), **job)
    assert_same_tree(as_json(tree), plain_tree(stored, adults(frame), "age"))


@pytest.mark.parametrize(
    ("partition", "study"),
    [
        ("vertical", {"outcome": "back", "where": {"typo": "a"}}),
        ("vertical", {"outcome": "typo"}),
        ("horizontal", {"outcome": "back", "where": {"typo": "a"}}),
    ],
)
def test_a_name_that_no_party_has_stops_the_job(stored, partition, study):
    frame = patients()
    tables = by_columns(stored, frame) if partition == "vertical" else [stored(frame)] * 3
    sites, job = sites_with(tables, partition, **study)

    def check():
        sites.open("check", **job)
        sites.step(Rpc.SECURE_UNION)

    with pytest.raises((ConfigError, DataError), match="The study needs 'typo'"):
        check()


def test_a_vertical_overlap_or_union_is_of_the_cohort_or_names_a_filter_that_nobody_has(stored):
    frame = patients(40)
    tables = by_columns(stored, frame)
    sites, job = sites_with(tables, "vertical", where=ADULTS)
    sites.open("overlap", **job)
    assert sites.step(Rpc.INTERSECTION_SIZE).sizes.rows == len(adults(frame))
    sites, job = sites_with(tables, "vertical", where=ADULTS | {"typo": "a"})
    for purpose, step, fields in (
        ("overlap", Rpc.INTERSECTION_SIZE, {}),
        ("union", Rpc.SECURE_UNION, {"column": "ward"}),
    ):
        sites.open(purpose, **job, **fields)
        with pytest.raises(ConfigError, match="The study needs 'typo', which"):
            sites.step(step)


@pytest.mark.slow
@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize(
    ("partition", "source"),
    [
        ("vertical", "csv"),
        ("horizontal", "csv"),
        pytest.param("horizontal", "postgres", marks=POSTGRES.marks),
    ],
)
def test_boosting_and_validation_in_place_are_of_the_cohort(stored, partition, source):
    frame = patients(240)
    if partition == "vertical":
        tables = by_columns(partial(stored, source=source), frame)
    else:
        tables = [stored(frame[n::3], source) for n in range(3)]
    study = {"outcome": "back", "columns": ["age", "dose"], "where": ADULTS}
    sites, job = sites_with(tables, partition, **study)
    options, kept = TrainingOptions(boost=2, max_depth=2), adults(frame)
    table = read_table(TableSettings(**stored(kept[["age", "dose", "back"]], label="back")))
    found, expected = sites.train(options, **job), boost(table, options)
    np.testing.assert_allclose(outputs(found, table), outputs(expected, table), atol=1e-6)
    assert sites.validate(TrainingOptions(max_depth=1), folds=2, **job).rows == len(kept)


@pytest.mark.slow
@needs_postgres
def test_a_query_that_is_pinned_keeps_the_filters_column(stored):
    frame = patients()
    table = stored(frame, "postgres")
    table["query"] += " ORDER BY id LIMIT 1000"
    dataset = tables_of(table, outcome="back", columns=["dose"], where=ADULTS).training()
    assert kept_ids(dataset) == sorted(adults(frame).id)
    dataset.require_unchanged()


@pytest.mark.slow
@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_an_evaluation_counts_the_held_out_rows_of_the_cohort(stored, partition):
    frame = patients(400).dropna(subset="dose")
    trained, held_out = frame[:220], frame[220:]

    def parts(rows):
        if partition == "vertical":
            return by_columns(stored, rows)
        return [stored(rows[n::3]) for n in range(3)]

    study = {"outcome": "back", "columns": ["age", "dose"], "where": ADULTS}
    sites, job = sites_with(parts(trained), partition, parts(held_out), **study)
    model, kept = sites.train(TrainingOptions(max_depth=2), **job), adults(held_out)
    used = opened(sites, "evaluate", scores=True, **job)
    found = Evaluation.of(*added_up(used.run.step(Rpc.EVALUATE).values()))
    table = read_table(TableSettings(**stored(kept[["age", "dose"]])))
    guesses = np.array(model.classes)[outputs(model, table).argmax(axis=1)]
    assert found.rows == len(kept) < len(held_out)
    assert found.accuracy == pytest.approx((guesses == kept.back).mean())


@pytest.mark.parametrize(
    "source", ["memory", pytest.param("csv", marks=pytest.mark.slow), POSTGRES]
)
def test_blank_and_repeated_ids_are_left_out_of_the_cohort(stored, source):
    ids = ["a@x.de", "B@x.de", "b@x.de", None, "none", "c@x.de", "c@x.de", "d@x.de"]
    frame = pd.DataFrame({"id": ids, "age": [20, 21, 22, 23, 24, 25, 9, 27], "y": [*"pqqqqqpp"]})
    settings = {"label": "y", "id_format": "email", "leave_out_bad_ids": True}
    study = {"where": {"age": {"at_least": 18}}}
    dataset = tables_of(stored(frame, source, **settings), **study).training()
    assert kept_ids(dataset) == ["a@x.de", "c@x.de", "d@x.de"]
    assert dataset.rows_by_category("y").tolist() == [2, 1]
    assert "leaves out 4 of the 7 rows: 2 with a blank ID" in dataset.overview(None)
    dataset.require_unchanged()
    clean = tables_of(stored(frame.iloc[[0, 5, 7]], source, **settings), **study).training()
    # A file in place draws its samples by the rows' positions, so its digest has those too.
    assert (dataset.digest == clean.digest) == (source != "csv")
    unfiltered = tables_of(stored(frame, source, **settings)).training()
    assert kept_ids(unfiltered) == ["a@x.de", "d@x.de"]
