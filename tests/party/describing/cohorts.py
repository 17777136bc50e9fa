"""Federations whose sites have the rows of pandas frames."""

import numpy as np
import pandas as pd

from ppdt_core.tables.table import MISSING, NominalColumn, NumericColumn, Table
from tests.support.simulator.stand_in import federation_of

FLOOR = 5


def table_of(frame):
    """The last column is the label."""

    def nominal(name, cells):
        codes, values = pd.factorize(cells, sort=True)
        codes = np.where(codes < 0, MISSING, codes).astype(np.int32)
        return NominalColumn(name, tuple(map(str, values)), codes)

    def numeric(name, cells):
        return NumericColumn(name, cells.to_numpy(float)) if cells.dtype.kind in "if" else None

    *features, label = frame.items()
    columns = tuple(numeric(*each) or nominal(*each) for each in features)
    return Table(len(frame), columns, nominal(*label), outcome=numeric(*label))


def sites_of(frames, *, dealer=True, floor=FLOOR, study=None):
    tables = list(map(table_of, frames))
    return federation_of(tables, "horizontal", floor, dealer=dealer, study=study)


def clinic(rows, seed):
    """An ordinary site: a few gaps, one rare diagnosis, and a few rows without an outcome."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.normal(62, 14, rows).round(),
            "creatinine": rng.lognormal(0, 0.3, rows).round(2),
            "smoker": (rng.random(rows) < 0.3).astype(int),
            "sex": rng.choice(["f", "m"], rows),
            "ward": rng.choice(["a", "b", "c", "d"], rows),
            "outcome": rng.choice(["no", "yes"], rows, p=[0.7, 0.3]),
        }
    )
    frame.loc[rng.random(rows) < 0.15, "creatinine"] = np.nan
    frame.loc[[0], "ward"] = f"rare {seed}"
    frame.loc[[1], "age"] = np.nan
    frame.loc[[2], "outcome"] = None
    return frame
