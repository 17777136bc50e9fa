import pytest

from ppdt_party.site.in_place import cells, columns, histograms, routing


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(cells, "MOST_LISTED", 16)
    monkeypatch.setattr(columns, "OUTLINE_ROWS", 40)
    monkeypatch.setattr(routing, "_TESTS_A_STAGE", 1)
    monkeypatch.setattr(histograms, "COLUMNS_A_QUERY", 3)
