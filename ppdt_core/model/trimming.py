"""The part of a column's reading that a model keeps."""

from ppdt_core.model.schema import Feature, NominalFeature
from ppdt_core.tables.column_reading import USUAL_MISSING, ColumnReading
from ppdt_core.tables.reading.replay import number_in
from ppdt_core.tables.table import spelling_key


def trimmed(reading: ColumnReading, feature: Feature) -> ColumnReading:
    """Only what can change a prediction. It names no category that the feature does not."""
    values = {old: new for old, new in reading.values.items() if new}
    missing = {*reading.missing, *reading.values} - values.keys()
    kept: dict[str, object] = {}
    if isinstance(feature, NominalFeature):
        named = set(feature.values)
        values = {old: new for old, new in values.items() if new in named}
        # A cell that became any other category counts as missing. It need only be listed if it
        # could be taken for one that the model names.
        alike = {_likeness(text, reading) for text in (*named, *values)}
        others = reading.values.keys() - values.keys()
        missing = {*reading.missing, *(old for old in others if _likeness(old, reading) in alike)}
        missing -= {*values, *(word for word in USUAL_MISSING if word not in named)}
        numbers = [text for text in (*named, *values) if number_in(text, reading) is not None]
        kept["decimal"] = reading.decimal if any("," in text for text in numbers) else "."
        kept["single"] = reading.single and bool(numbers)
    else:
        missing -= set(USUAL_MISSING)
    header = None if reading.header == feature.name else reading.header
    kept |= {"header": header, "missing": tuple(sorted(missing)), "values": values}
    return reading.model_copy(update=kept)


def _likeness(text: str, reading: ColumnReading) -> object:
    return spelling_key(text) if (number := number_in(text, reading)) is None else number
