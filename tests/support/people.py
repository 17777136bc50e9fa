"""Tables in which a model can score well only by recognising a row's person, or in none."""

import numpy as np
import pandas as pd

from ppdt_core.tables.reading import TableSettings, read_table


def visits(patients=60, each=4, seed=0):
    """Each patient's class is a coin toss. The rows are in the order of the visits."""
    rng = np.random.default_rng(seed)
    own = pd.DataFrame(
        {
            "patient": [f"P{number}" for number in range(patients)],
            "height": rng.normal(170, 9, patients).round(1),
            "mass": rng.normal(75, 12, patients).round(1),
            "y": rng.choice(["no", "yes"], patients),
        }
    )
    frame = pd.concat([own.assign(visit=number) for number in range(each)], ignore_index=True)
    frame["pulse"] = rng.integers(55, 100, len(frame))
    return frame.assign(record=[f"R{number}" for number in range(len(frame))])


def oversampled(features, seed=0):
    """A tenth of the rows get the class `yes` by chance, and are then in the table nine times."""
    rng = np.random.default_rng(seed)
    frame = features.assign(y=rng.permutation(np.where(features.index % 10, "no", "yes")))
    frame = pd.concat([frame, *[frame[frame.y == "yes"]] * 8])
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def measurements(rows=300, columns=3, seed=0):
    numbers = np.random.default_rng(seed).normal(size=(rows, columns)).round(2)
    return pd.DataFrame(numbers).add_prefix("x")


def categories(rows, columns, values, seed=0):
    codes = np.random.default_rng(seed).integers(0, values, (rows, columns))
    return pd.DataFrame(codes).add_prefix("x").map("v{}".format)


def read(frame, path, **settings):
    frame.to_csv(path, index=False)
    return read_table(
        TableSettings(path=path, **{"label": "y" if "y" in frame else None} | settings)
    )


def residents(rows, cities, plans=1, seed=0):
    """Each city has a code and a region, and each plan a fee. Nothing but these sets the class."""
    rng = np.random.default_rng(seed)
    city, plan = rng.integers(0, cities, rows), rng.integers(0, plans, rows)
    frame = pd.DataFrame({"code": 100 + city, "city": city, "region": city // 4, "plan": plan})
    frame[["city", "region", "plan"]] = frame[["city", "region", "plan"]].map("v{}".format)
    frame = frame.assign(fee=plan * 2.5) if plans > 1 else frame
    return frame.assign(y=rng.choice(["no", "yes"], (cities, plans))[city, plan])


def resampled(rows=900):
    """Either 60 people with many rows, or 60 places with many people."""
    places = measurements(60).assign(y=["no", "yes"] * 30)
    return places.sample(rows, replace=True, random_state=0).reset_index(drop=True)
