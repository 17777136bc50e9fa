"""SPSS, Stata and SAS files give the table that the clean CSV file gives."""

import struct
import sys
from datetime import date
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.tables.reading import TableSettings, read_table
from tests.support.reading import content, read

CLEAN = "ID,DOSE,DAY,Y\n1,0.25,2020-12-31,yes\n2,,1950-02-01,no\n30,-4,,\n"
COLUMNS = {
    "ID": [1.0, 2.0, 30.0],
    "DOSE": [0.25, None, -4.0],
    "DAY": [date(2020, 12, 31), date(1950, 2, 1), None],
    "Y": ["yes", "no", ""],
}
WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": lambda *args, **options: pyreadstat.write_sav(*args, compress=True, **options),
    "por": pyreadstat.write_por,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


def saved(folder, suffix, columns, **options):
    path = folder / f"t.{suffix.upper()}"
    WRITERS[suffix](pd.DataFrame(columns), str(path), **options)
    return path


def found(path, **settings):
    return content(read_table(TableSettings(path=path, **settings)))


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_damaged_file_then_a_sound_copy(tmp_path, suffix):
    path = saved(tmp_path, suffix, COLUMNS)
    sound = path.read_bytes()
    for damaged in (b"", CLEAN.encode(), sound[: -100 if suffix == "por" else -30]):
        path.write_bytes(damaged)
        with pytest.raises(DataError, match=r"not a readable S\w+ file.*export it again"):
            found(path)
    path.write_bytes(sound)
    assert found(path) == found(path, decimal=",") == content(read(tmp_path, CLEAN))


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels(tmp_path, suffix):
    columns = {"id": [1, 2, 3], "grade": [1, 2, 2], "job": [1, 8, 9], "age": [30, 41, 52]}
    labels = {
        "id": {1: "first"},
        "grade": {1: "10", 2: "20"},
        "job": {1: "cook", 8: "other", 9: "other"},
        "age": {999: "refused"},
    }
    path = saved(tmp_path, suffix, columns, variable_value_labels=labels)
    assert found(path) == {
        "id": ["1", "2", "3"],
        "grade": ["10", "20", "20"],
        "job": ["cook", "other (8)", "other (9)"],
        "age": [30, 41, 52],
    }
    assert found(path, missing=["8"], values={"job": {"cook": "x"}})["job"][:2] == ["x", None]


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize(
    ("fix", "ages"),
    [
        ({"missing": ["refused"]}, [30, 41, None]),
        ({"missing": ["99"]}, [30, 41, None]),
        ({"missing": ["99.0"]}, [30, 41, None]),
        ({"values": {"age": {"refused": None}}}, [30, 41, None]),
        ({"columns": {"AGE": "numeric"}}, [30, 41, 99]),
        ({"columns": {"age": "numeric"}, "missing": ["refused"]}, [30, 41, None]),
        ({"columns": {"age": "nominal"}}, ["30", "41", "refused"]),
        ({"label": "age"}, ["30", "41", "refused"]),
        ({"columns": {"x": "ignore"}, "rename": {"age": "x"}}, None),
    ],
)
def test_a_few_labelled_codes(tmp_path, suffix, fix, ages):
    labels = {"age": {99: "refused"}}
    path = saved(tmp_path, suffix, {"age": [30, 41, 99]}, variable_value_labels=labels)
    with pytest.raises(DataError, match=r"'age'.*1 of its 3.*'refused' for 99.*`missing`"):
        found(path)
    assert found(path, **fix).get("age") == ages


def test_user_missing_values(tmp_path):
    path = saved(
        tmp_path,
        "sav",
        {"age": [30, -1, 97, 99], "town": ["é", "ZZ", "b", "b"]},
        missing_ranges={"age": [-1, {"lo": 97, "hi": 99}], "town": ["ZZ"]},
        variable_value_labels={"age": {99: "refused"}, "town": {"b": "Bern"}},
    )
    assert found(path) == {"age": [30, None, None, None], "town": ["é", None, "Bern", "Bern"]}


def test_tagged_missing_values(tmp_path):
    path = saved(
        tmp_path,
        "dta",
        {"age": [30, "a", "z"]},
        missing_user_values={"age": ["a", "z"]},
        variable_value_labels={"age": {"a": "refused"}},
    )
    assert found(path) == {"age": [30, None, None]}


@pytest.mark.parametrize(
    ("suffix", "form", "stored"),
    [
        ("dta", "%tdDD/NN/CCYY", 3684),
        ("dta", "%tcDDmonCCYY_HH:MM", 3684 * 86_400_000),
        ("xpt", "MONYY7.", 3684),
        ("sav", "MOYR8", (date(1970, 2, 1) - date(1582, 10, 14)).total_seconds()),
    ],
)
def test_dates_in_rarer_formats(tmp_path, suffix, form, stored):
    path = saved(tmp_path, suffix, {"day": [float(stored)]}, variable_format={"day": form})
    assert found(path) == {"day": [31]}


def test_floats_and_encoding_of_an_old_stata_file(tmp_path):
    path = tmp_path / "t.dta"
    frame = pd.DataFrame(
        {"x": np.float32([0.1]), "town": ["Köln".encode("cp850").decode("latin-1")]}
    )
    frame.to_stata(path, write_index=False)
    assert found(path, encoding="cp850") == {"x": [0.1], "town": ["Köln"]}


def test_sas_with_and_without_its_catalog(tmp_path):
    # pyreadstat cannot write these two files, so they were made with ReadStat's C writer.
    # The blank cells below are stored as .A and .Z, and `arm` as 1 and 2 with the format ARM.
    with ZipFile(Path(__file__).with_name("trial_sas.zip")) as archive:
        archive.extractall(tmp_path)
    text = "dose,arm,day\n1.5,drug,2020-01-02\n,placebo,2020-01-03\n3,drug,\n"
    assert found(tmp_path / "trial.sas7bdat") == content(read(tmp_path, text))
    (tmp_path / "formats.sas7bcat").write_text(text)
    with pytest.raises(DataError, match=r"not a readable SAS.*\.sas7bcat"):
        found(tmp_path / "trial.sas7bdat")
    (tmp_path / "formats.sas7bcat").unlink()
    assert found(tmp_path / "trial.sas7bdat")["arm"] == [1, 2, 1]


def test_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[stats\]'"):
        found("t.sav")


@pytest.mark.parametrize(
    ("suffix", "form"), [("sav", "TIME8"), ("sav", "DTIME12"), ("xpt", "TIME8."), ("xpt", "HHMM5.")]
)
def test_durations_are_seconds(tmp_path, suffix, form):
    seconds = [hours * 3600 for hours in (2.25, 26.25, 50.25, -1)]
    path = saved(tmp_path, suffix, {"wait": seconds}, variable_format={"wait": form})
    assert found(path) == {"wait": seconds}


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_of_two_data_sets_is_refused(tmp_path, version):
    second = saved(tmp_path, "xpt", {"B": [3.0]}, file_format_version=version).read_bytes()
    path = saved(tmp_path, "xpt", {"A": [1.0, 2.0]}, file_format_version=version)
    path.write_bytes(path.read_bytes() + second[3 * 80 :])  # without the library's header
    with pytest.raises(DataError, match=r"holds 2 data sets.*a file of its own"):
        found(path)


def test_rows_that_sas_has_deleted_are_left_out(tmp_path):
    with ZipFile(Path(__file__).with_name("trial_sas.zip")) as archive:
        data = bytearray(archive.read("trial.sas7bdat"))
    # PROC SQL DELETE leaves a row in its page. It counts the row beside the size of the rows,
    # marks the page, and sets the row's bit in a map that follows the page's unused bytes.
    (page_size,) = struct.unpack_from("<I", data, 204)
    page = len(data) - page_size
    struct.pack_into("<Q", data, data.index(b"\xf7\xf7\xf7\xf7") + 56, 1)
    struct.pack_into("<QH", data, page + 24, 0, 0x280)
    data[page + 40 + 11 * 24 + 3 * 24] = 0b0100_0000  # after 11 pointers and 3 rows
    (tmp_path / "t.sas7bdat").write_bytes(data)

    assert found(tmp_path / "t.sas7bdat")["dose"] == [1.5, 3]


@pytest.mark.parametrize(("suffix", "form"), [("sav", "DATE11"), ("dta", "%td"), ("xpt", "DATE9.")])
def test_an_impossible_date_stops_only_its_own_column(tmp_path, suffix, form):
    columns = {"x": [1.0, 2.0], "seen": [0.0, 9e14]}
    path = saved(tmp_path, suffix, columns, variable_format={"seen": form})
    with pytest.raises(
        DataError, match=r"row 2, column 'seen': '90{14}' is not a date.*--ignore seen"
    ):
        found(path)
    assert found(path, columns={"seen": "ignore"}) == {"x": [1, 2]}
    assert found(path, missing=["900000000000000"])["seen"][1] is None


def test_dtdate_counts_seconds(tmp_path):
    seconds = (date(2021, 5, 6) - date(1960, 1, 1)).total_seconds() + 43_200
    path = saved(tmp_path, "xpt", {"seen": [seconds]}, variable_format={"seen": "DTDATE9."})
    assert found(path) == {"seen": [(date(2021, 5, 6) - date(1970, 1, 1)).days + 0.5]}


@pytest.mark.parametrize("suffix", WRITERS)
def test_dates_and_times_are_those_that_were_saved(tmp_path, suffix):
    seconds = np.random.default_rng(0).integers(-3e9, 3e9, 50)
    moments = pd.Series(pd.to_datetime(seconds, unit="s"))
    path = saved(tmp_path, suffix, {"AT1": moments, "DAY": moments.dt.date})
    assert found(path) == {"AT1": list(seconds / 86_400), "DAY": list(seconds // 86_400)}


@pytest.mark.parametrize(
    ("encoding", "town"), [("euc_kr", "부산"), ("euc_jp", "大阪"), ("mac_roman", "Köln")]
)
def test_pythons_names_of_encodings(tmp_path, encoding, town):
    stored = town.encode(encoding)
    path = saved(tmp_path, "sav", {"town": ["#" * len(stored)]})
    path.write_bytes(path.read_bytes().replace(b"#" * len(stored), stored))
    assert found(path, encoding=encoding) == {"town": [town]}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_labels_that_differ_only_in_case_are_different_values(tmp_path, suffix):
    labels = {"gene": {1: "BB", 2: "Bb", 3: "bb"}}
    path = saved(tmp_path, suffix, {"gene": [3, 1, 2]}, variable_value_labels=labels)
    assert found(path) == {"gene": ["bb", "BB", "Bb"]}
