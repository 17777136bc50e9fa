"""The analyst's list of the records to predict."""

import pytest

from ppdt_miner.cli.id_file import read_ids


@pytest.mark.parametrize(
    "header", ["", "id\n", "patient_id\n", "Customer ID\n", "email\n", "Customer e-mail address\n"]
)
def test_a_header_is_not_taken_for_a_record(header, tmp_path):
    (path := tmp_path / "ids.csv").write_text(f"{header}david\nn2\n")
    assert read_ids(path, ()) == ["david", "n2"]


def test_a_first_address_is_not_taken_for_a_header(tmp_path):
    (path := tmp_path / "ids.csv").write_text("email@example.org\n")
    assert read_ids(path, ()) == ["email@example.org"]
