"""Parties using one tree whose tests keep rows whole."""

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Job
from ppdt_core.model.aims import aim_of
from ppdt_core.model.prediction import Router
from ppdt_core.model.reasons import effects, in_order
from ppdt_core.tables.table import MISSING
from ppdt_party.inference.handover import Handover
from ppdt_party.mpc.link import Link
from tests.support.memory import Endpoint, Network
from tests.support.tables import table_from
from tests.support.whole_rows import CLINIC, PATIENTS, long_stay, pieces

ROWS = list(zip(*PATIENTS.values(), strict=True))


def table_of(rows):
    return table_from(["dx", "age", "stay"], [(*row, "") for row in rows], ["age"])


def handed_over(rows, lacking=None, **asked):
    """Each party's outcome, and the messages that it received."""
    own = dict(zip(["clinic", "registry"], pieces(), strict=True))
    network = Network(own)
    job = Job(run="0" * 32, purpose="predict", partition="vertical", parties=list(own), **asked)

    def run(me):
        link = Link(me, Endpoint(network, me), lambda *_: None, catalogue.rows_for(job))
        found = np.full(len(rows), MISSING) if me == lacking else np.arange(len(rows))
        return Handover(link, own[me], Router(own[me], table_of(rows)), job).run(
            found, np.full(len(found), aim_of(job.explain, ()))
        )

    return network.run(run), network.received


@pytest.mark.parametrize("lacking", [None, "clinic", "registry"])
def test_control_passes_down_one_path(lacking):
    found, _ = handed_over(ROWS, lacking, explain=True, unknown_as_missing=bool(lacking))

    known = [
        (None if lacking == "clinic" else dx, None if lacking == "registry" else age)
        for dx, age in ROWS
    ]
    assert found["clinic"].probabilities[:, 0].tolist() == [long_stay(*row) for row in known]
    parts = zip(found["clinic"].reasons, found["registry"].reasons, strict=True)
    assert [in_order(a | b) for a, b in parts] == effects(CLINIC, table_of(known))


def test_no_message_tells_a_missing_or_rare_value_from_its_branchs_own():
    usual, missing, rare, other = (
        handed_over([row])[1] for row in [("flu", 30), (None, None), ("rare", 30), ("cold", 30)]
    )
    assert usual == missing == rare != other
