"""A holder's shares leave it only in an export that all allow, and never in what it prints."""

from dataclasses import replace
from functools import cache

import pytest

from ppdt_core.errors import ConfigError, DataError, RefusedError
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.forest import Forest
from ppdt_core.model.joining import joined
from ppdt_core.output import TreeFormat
from ppdt_party.cli.commands import _shown
from tests.support.federation import federation, mixed
from tests.support.predicting import opened

OPTIONS = TrainingOptions(boost=2, max_depth=2)
BOTH = pytest.mark.parametrize("partition", ["horizontal", "vertical"])


@cache
def trained(partition):
    sites = federation(mixed(classes=2), partition)
    sites.train(OPTIONS)
    return sites


def numbers(forest):
    return [(n.value, n.cover, n.gain, n.shares) for tree in forest.trees for n in tree]


@BOTH
def test_an_export_has_every_nodes_value_cover_and_gain(partition):
    pieces = opened(trained(partition), "export").run.export().values()
    whole = joined([Forest.model_validate_json(piece) for piece in pieces])
    expected = boost(mixed(classes=2), OPTIONS)
    assert (numbers(whole), whole.baselines) == (numbers(expected), expected.baselines)
    assert all(node.value and node.cover for tree in whole.trees for node in tree)


@BOTH
def test_no_holder_gives_its_shares_unless_every_party_allows_the_export(partition, monkeypatch):
    sites = trained(partition)
    used = opened(sites, "export")
    unlisted = sites.policy.model_copy(update={"export": ()})
    gate = used.steps["p3"].me.gate
    monkeypatch.setattr(
        gate, "_case", replace(gate._case, site=replace(sites.sites["p3"], policy=unlisted))
    )
    with pytest.raises(RefusedError, match=r"p3 refuses under policy\.export"):
        used.run.export()
    assert not any(isinstance(steps.me.reply, bytes) for steps in used.steps.values())


@BOTH
def test_what_a_party_prints_of_its_piece_has_no_share(partition):
    sites, printed = trained(partition), {}
    for form in TreeFormat:
        try:
            printed[form] = [_shown(sites.piece(party), form) for party in ("p1", "p2", "p3")]
        except (ConfigError, DataError):
            continue  # A piece does not have every form.
    assert {TreeFormat.TEXT, TreeFormat.JSON} <= set(printed)
    holder = sites.piece("p1").forest
    shares = [n.shares.value[0] for tree in holder.trees for n in tree]
    for first, second, third in printed.values():
        assert not any(str(share) in first for share in (*shares, *holder.baseline_shares))
        if partition == "horizontal":
            assert first == second == third
