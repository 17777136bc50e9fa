"""Columns that the reader changes, as people save and load them. Each cell decides its class."""

from dataclasses import dataclass, field

import duckdb
import numpy as np
import pandas as pd
import pyreadstat

from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.folds import train_in_the_clear
from ppdt_core.tables.reading import TableSettings, read_table

KINDS = {
    "divided rows": TrainingOptions(min_branch=1),
    "whole rows": TrainingOptions(min_branch=5),
    "boosted": TrainingOptions(boost=3, learning_rate=1, min_branch=1),
}


@dataclass(frozen=True)
class RawColumn:
    """Most rows are of the class yes, so that is what a missing value gets."""

    no: list
    yes: list
    settings: dict = field(default_factory=dict)
    suffix: str = ".csv"
    dtype: object = object
    header: str = "x"
    labels: dict | None = None
    marks: dict = field(default_factory=dict)  # what pandas.read_csv may be told

    @property
    def classes(self):
        return ["no"] * (6 * len(self.no)) + ["yes"] * (20 * len(self.yes))

    def saved(self, folder):
        cells = pd.Series(self.no * 6 + self.yes * 20, dtype=self.dtype)
        frame = pd.DataFrame({self.header: cells, "y": self.classes})
        path = folder / f"raw{self.suffix}"
        if self.suffix == ".csv":
            frame.to_csv(path, index=False, sep=";")
        elif self.suffix == ".parquet":
            frame.to_parquet(path)
        elif self.suffix == ".dta":
            frame.to_stata(path, write_index=False)
        else:
            pyreadstat.write_sav(frame, path, variable_value_labels={self.header: self.labels})
        return path

    def trained(self, path, *kinds):
        table = read_table(TableSettings(path=path, label="y", **self.settings))
        forests = (train_in_the_clear(table, KINDS[kind], None) for kind in kinds)
        return [forest.with_readings(table.readings) for forest in forests]

    def loaded(self, path):
        if self.suffix == ".csv":
            yield pd.read_csv(path, sep=";", **self.marks)
            yield pd.read_csv(path, sep=";", dtype=str, keep_default_na=False)
        elif self.suffix == ".parquet":
            yield pd.read_parquet(path)
            with duckdb.connect() as db:
                yield db.read_parquet(str(path)).df()
        elif self.suffix == ".dta":
            yield pd.read_stata(path)
            yield pyreadstat.read_dta(path)[0]  # It widens 4-byte floats.
        else:
            yield pd.read_spss(path)
            yield pyreadstat.read_sav(path)[0]


_NOMINAL = {"columns": {"x": "nominal"}}
COLUMNS = {
    "booleans": RawColumn([True], [False]),
    "booleans with gaps": RawColumn(["TRUE"], ["FALSE", ""]),
    "booleans as numbers": RawColumn(
        [True], [False], {"values": {"x": {"True": "0", "False": "9"}}}
    ),
    "codes with gaps": RawColumn(["01", "30000000"], ["02", ""], _NOMINAL),
    "4-byte Parquet": RawColumn([0.3, 0.6], [0.7, 0.9], suffix=".parquet", dtype=np.float32),
    "4-byte Stata": RawColumn([0.05, 0.1], [0.2], suffix=".dta", dtype=np.float32),
    "4-byte categories": RawColumn([0.1], [0.2], _NOMINAL, ".dta", np.float32),
    "4-byte missing code": RawColumn([1.1], [2.2, -9.9], {"missing": ["-9.9"]}, ".dta", np.float32),
    "missing codes": RawColumn([3, 4], [8, 9, -999, "n.d."], {"missing": ["-999", "n.d."]}),
    "missing code in floats": RawColumn([3.5], [8.5, -999], {"missing": ["-999"]}),
    "renamed": RawColumn([1], [2], {"rename": {"Dose (mg)": "x"}}, header="Dose (mg)"),
    "recoded": RawColumn([1], [2, 3], {"values": {"x": {"1": "a", "2": "b", "3": "b"}}}),
    "swapped": RawColumn(["a"], ["b"], {"values": {"x": {"a": "b", "b": "a"}}}),
    "bounds": RawColumn(
        ["<5", 6, 99], [20, "90+"], {"values": {"x": {"<5": "2", "90+": "99", "99": "0"}}}
    ),
    "filled number": RawColumn(["", 1], [5, 6], {"values": {"x": {"": "0"}}}),
    "filled category": RawColumn([""], ["a"], {"values": {"x": {"": "none"}}}),
    "padded": RawColumn([" red", "red\u00a0", "Ko\u0308ln"], ["blue ", "blue"]),
    "padded header": RawColumn([1], [2], header=" x ", marks={"header": 0, "names": ["x", "y"]}),
    "padded header in Parquet": RawColumn(["a"], ["b"], suffix=".parquet", header="x "),
    "decimal commas": RawColumn(["1,25", "−0,5"], ["1,5", "2"]),
    "thousands": RawColumn(
        ["999,5", "1.200"],
        ["1.200,5", "2.000.000"],
        {"thousands": "."},
        marks={"decimal": ",", "thousands": "."},
    ),
    "day first": RawColumn(["13/01/2020", "3/2/2020"], ["02/03/2020", "1 April 2020"]),
    "month first": RawColumn(["01/13/2020", "03/02/2020 12:30 AM"], ["03/02/2020 12:10 PM"]),
    "short years": RawColumn(["31DEC45", "01JAN99"], ["01JAN02"], {"first_year": 1930}),
    "dates in digits": RawColumn(
        ["20191231", "20200110"],
        ["20210111", "20220101", "20230101", "", "19000101"],
        {"date_format": "%Y%m%d", "columns": {"x": "date"}, "missing": ["19000101"]},
    ),
    "offsets": RawColumn(["2020-02-29T01:00:00+02:00"], ["2020-02-28T22:00:00-02:00"]),
    "value labels": RawColumn(
        [1], [2, 9], {"missing": ["9"]}, ".sav", float, labels={1: "low", 2: "high", 9: "refused"}
    ),
    "labelled number": RawColumn(
        [5, 7], [8, -1], {"missing": ["refused"]}, ".sav", float, labels={-1: "refused"}
    ),
}
