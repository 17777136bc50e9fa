"""Weka's trees on public tables, kept outside the project, and a way to compare with them."""

import json
import os
from pathlib import Path

import pytest

REFERENCE = Path(__file__).resolve().parents[3] / "shared" / "reference"
# Without the folder many tests skip, and others get no cases at all. CI must not pass that way.
if "CI" in os.environ and not REFERENCE.is_dir():
    raise FileNotFoundError(f"CI needs Weka's reference trees, but {REFERENCE} is absent.")
INDEX = json.loads((REFERENCE / "index.json").read_text()) if REFERENCE.is_dir() else {}
CASES = [(name, variant) for name, entry in INDEX.items() for variant in entry["variants"]]
FLAGS = {
    "unpruned": ["--pruning", "none"],
    "pruned": ["--pruning", "replace"],
    "raised": ["--pruning", "raise"],
    "id3": ["--algorithm", "id3"],
}

needs_reference = pytest.mark.skipif(not INDEX, reason=f"{REFERENCE} is absent")


def weka_tree(name, variant):
    return json.loads((REFERENCE / "trees" / f"{name}.{variant}.json").read_text())


def assert_same_tree(found, expected, path="root"):
    """Compare two trees in the JSON form. Weka's Id3 gives an empty leaf no class."""
    if "leaf" in expected:
        assert "leaf" in found, f"{path}: expected a leaf"
        assert expected["leaf"] in (found["leaf"], None), path
        assert found["weight"] == pytest.approx(expected["weight"], abs=1e-3), path
        return
    assert found.get("column") == expected["column"], path
    assert found.get("threshold") == expected.get("threshold"), path
    assert list(_branches(found)) == list(_branches(expected)), path
    for branch, child in _branches(expected).items():
        assert_same_tree(_branches(found)[branch], child, f"{path}/{expected['column']}:{branch}")


def _branches(node):
    return node["branches"] if "branches" in node else {"le": node["le"], "gt": node["gt"]}
