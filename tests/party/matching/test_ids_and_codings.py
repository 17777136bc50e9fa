"""IDs and categories that the parties spell in different ways."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.exports.render import as_text
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning import plain
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.row_ids import in_one_spelling, row_ids
from ppdt_core.tables.table import IdFormat
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.site.site import Leniency
from ppdt_party.site.warnings import warnings_for
from tests.support.federation import Federation, by_columns, with_ids
from tests.support.tables import WEATHER, table_from

CLEAN = as_text(plain.train(WEATHER, TrainingOptions()))
# How one party writes the ID n, how the others do, the format that mends it, and the warning.
SPELLINGS = {
    "zeros": ("{:04}", "{}", "number", "without its zeros"),
    "fraction": ("{}.0", "{}", "number", "without the fraction"),
    "case": ("User{}@Example.org", "user{}@example.org", "caseless", "other letter case"),
    "marks": ("+1 ({})-55", "1{}55", "digits", None),
}


def spelled(odd, usual, form=None, odd_rows=range(14)):
    tables = []
    for party, table in enumerate(by_columns(WEATHER, 3)):
        numbers = list(map(int, row_ids(table)))
        ids = [(odd if party == 1 and n in odd_rows else usual).format(n + 1) for n in numbers]
        tables.append(replace(with_ids(table, ids), id_format=form and IdFormat(form)))
    return tables


@pytest.mark.parametrize(("odd", "usual", "form", "warning"), SPELLINGS.values(), ids=SPELLINGS)
def test_lost_matches_are_reported_and_the_format_mends_them(odd, usual, form, warning, caplog):
    tables = spelled(odd, usual, odd_rows=range(7))
    with caplog.at_level(logging.WARNING):
        Federation(tables, "vertical").train()
    assert caplog.text.count("7 of this party's 14 IDs (50.0%)") == 3
    found = warnings_for(tables[1], None)
    assert [warning in each and f"`{form}`" in each for each in found] == [True] * bool(warning)
    assert not warnings_for(tables[1], Partition.HORIZONTAL)

    tables = spelled(odd, usual, form, range(7))
    assert not warnings_for(tables[1], None)
    assert as_text(Federation(tables, "vertical").train()) == CLEAN


@pytest.mark.parametrize("match", ["open", "hidden"])
def test_two_spellings_of_a_mailbox_are_one_person_in_training(match):
    tables = spelled("Ann.Lee{}+shop@GoogleMail.com", "annlee{}@gmail.com", "email")
    options = TrainingOptions(match=match)
    assert as_text(Federation(tables, "vertical").train(options)) == CLEAN


def test_ids_that_a_spreadsheet_has_cut_short_are_warned_of_under_any_loose_format():
    for form in (None, "number", "digits"):
        (warning,) = warnings_for(spelled("1.{:05}E+11", "{}", form, [3])[1], None)
        assert "1 of the IDs in 'id' are written like '1.00004E+11'" in warning


@pytest.mark.parametrize(
    ("form", "same", "others"),
    [
        ("number", ["7", "007", "7.0", "+7", "0.7e1", "7,00"], ["7.5", "70", "7.000", "A7", "-7"]),
        ("number", ["100000", "1e+05", "1.0E5"], ["1e6"]),
        ("number", ["9007199254740993", "9007199254740993.0"], ["9007199254740992"]),
        ("number", ["1|2", "01|2.0"], ["12", "1\\|2"]),
        ("caseless", ["Straße", "STRASSE"], ["strase"]),
        ("digits", ["12-3", "No. 123", "１２３"], ["0123"]),
        ("digits", ["a1|2", "1|b2"], ["12"]),
    ],
)
def test_which_spellings_are_one_id(form, same, others):
    assert len(set(in_one_spelling(same + others, IdFormat(form)))) == 1 + len(others)
    assert len(set(in_one_spelling(same, IdFormat(form)))) == 1


@pytest.mark.parametrize("purpose", ["train", "check", "overlap"])
def test_differing_formats_are_found_before_anything_is_matched_or_charged(purpose):
    tables = spelled("{}", "{}")
    tables[2] = replace(tables[2], id_format=IdFormat.NUMBER)
    federation = Federation(tables, "vertical")
    with pytest.raises(ConfigError, match="p2 has exact, p3 has number"):
        federation.open(purpose, model="m")
    assert not any(federation.received(name, "id-sets") for name in federation.names)
    assert not any(Quotas(site).usage().runs for site in federation.sites.values())


def test_ids_that_a_format_makes_equal_or_blank_are_refused():
    for ids, problem in ((["1", "01"], "duplicate"), (["1", "none"], "blank")):
        tables = spelled("{}", "{}", "digits" if problem == "blank" else "number")
        tables[0] = with_ids(tables[0], [*ids, *map(str, range(20, 32))])
        with pytest.raises(DataError, match=rf"{problem} IDs.*id_format"):
            Federation(tables, "vertical").train()


@pytest.mark.parametrize(
    ("then", "now"), [("number", "number"), (None, "number"), ("number", None)]
)
def test_another_spelling_of_a_training_id_is_refused_too(then, now):
    policy = Policy.allowing_everything("miner").model_copy(update={"predict_training_ids": False})
    federation = Federation(spelled("{}", "{}", then), "vertical", policy=policy)
    federation.train()
    federation.tables |= dict(zip(federation.tables, spelled("{}", "{}", now), strict=True))
    federation.open("predict", model="m", model_run=federation.piece("p1").run)
    (withheld,) = federation.step(Rpc.PREDICT, ids=["003"]).prediction.withheld
    assert "predict_training_ids" in withheld.status


def test_a_record_is_predicted_under_any_spelling():
    federation = Federation(spelled("{:03}", "{}", "number"), "vertical")
    federation.train()
    federation.open("predict", model="m", model_run=federation.piece("p1").run)
    federation.step(Rpc.PREDICT, ids=["1.0", "03", "99"])
    found = federation.replies[-1].prediction
    assert (found.answered, found.outputs) == ([0, 1], [1, 0, 0, 1])


def coded(flags, classes):
    rng = np.random.default_rng(0)
    return table_from(
        ["flag", "class"], list(zip(rng.choice(flags, 40), rng.choice(classes, 40), strict=True))
    )


@pytest.mark.parametrize(
    ("column", "odd"),
    [("flag", (["T", "F", "open"], ["0", "1"])), ("class", (["on", "off", "open"], ["-1", "1"]))],
)
def test_codings_that_share_a_value_warn_each_steward_and_not_the_miner(column, odd, caplog):
    usual = coded(["on", "off", "open"], ["0", "1"])

    def notes(tables, leniency):
        caplog.clear()
        federation = Federation(tables, leniency=leniency)
        federation.train(TrainingOptions(max_depth=0))
        return [note for reply in federation.replies for note in reply.notes]

    told = notes([usual, coded(*odd), usual], Leniency())
    assert [note[:16] for note in told] == [f"p{n} has 1 warning" for n in (1, 2, 3)]
    assert caplog.text.count(f"Column '{column}' has") == 3
    assert column not in "".join(told)
    assert not notes([usual, coded(*odd), usual], Leniency(local_values=(column,)))
    assert not notes([usual] * 3, Leniency())


def test_horizontal_parties_pool_values_that_all_their_files_declare_apart(tmp_path):
    def table(declared, rows):
        path = tmp_path / "t.arff"
        path.write_text(f"@attribute gene {declared}\n@attribute y {{p,q}}\n@data\n{rows * 4}")
        return read_table(TableSettings(path=path, label="y"))

    first, rows = table("{BB,Bb,bb}", "BB,p\nBb,q\n"), "bb,p\nBb,q\n"
    model = Federation([first, table("{BB,Bb,bb}", rows)]).train()
    assert set(model.categories["gene"]) == {"BB", "Bb", "bb"}
    with pytest.raises(DataError, match="differ only in letter case"):
        Federation([first, table("{Bb,bb}", rows)]).train()
