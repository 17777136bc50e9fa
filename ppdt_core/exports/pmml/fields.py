"""What a document takes and gives. All its fields share one set of names."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from ppdt_core.exports.pmml.elements import apply, ref, tag
from ppdt_core.exports.scoring import PREDICTED, knockout, last_second, probability_name
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature

_MISSING_WORDS = ("", "?", "NA", "NaN")
# A column may hold both dates and times, and not every evaluator has PMML's types for those. These
# replacements make ISO text the number YYYYMMDDhhmmss, and leave other text as no number at all.
_TO_DIGITS = (
    ("^(.{10})$", "$1T00:00"),
    ("^(.{16})$", "$1:00"),
    ("^", "not ISO "),
    (
        r"^not ISO (\d{4})-(\d\d)-(\d\d)[ T](\d\d):(\d\d):(\d\d)(\.\d+)?(Z|\+00:00)?$",
        "$1$2$3$4$5$6",
    ),
)


class Fields:
    def __init__(self, features: Sequence[Feature], label: str, classes: Sequence[str]) -> None:
        self.classes, self._features = classes, features
        self._taken = {feature.name for feature in features}
        wanted = [PREDICTED, *map(probability_name, classes)]
        clashing = self._taken.intersection(wanted)
        self._taken.update(wanted)
        self._predicted, *self._probabilities = (
            self.fresh(name) if name in clashing else name for name in wanted
        )
        self._target = self.fresh(label or "class")
        self._times = {
            each.name: self.fresh(f"time({each.name})")
            for each in features
            if isinstance(each, NumericFeature) and each.dates
        }

    def fresh(self, name: str) -> str:
        """The name, with underscores added until no other field has it."""
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def inputs(self) -> list[str]:
        """As tests read them."""
        return [self.tested(feature.name) for feature in self._features]

    def tested(self, column: str) -> str:
        """The field that a test of the column reads."""
        return self._times.get(column, column)

    def threshold(self, column: str, value: float) -> tuple[float, list[Element]]:
        """What to compare the tested field with, and for a date a note for people."""
        if column not in self._times:
            return value, []
        moment = str(last_second(value))
        return float(re.sub(r"\D", "", moment)), [tag("Extension", name="date", value=moment)]

    def dictionary(self) -> Element:
        if self.classes:
            target = _categorical(self._target, self.classes)
        else:
            target = tag("DataField", name=self._target, optype="continuous", dataType="double")
        return tag("DataDictionary", *map(self._data_field, self._features), target)

    def schema(self) -> Element:
        """Of the outermost model, where an unseen category becomes a missing value."""
        inputs = [tag("MiningField", name=feature.name) for feature in self._features]
        for field, feature in zip(inputs, self._features, strict=True):
            if isinstance(feature, NominalFeature):
                field.set("invalidValueTreatment", "asMissing")
        return tag("MiningSchema", self.target(), *inputs)

    def target(self) -> Element:
        return tag("MiningField", name=self._target, usageType="target")

    def times(self) -> list[Element]:
        made = []
        for column, name in self._times.items():
            text = ref(column)
            for pattern, replacement in _TO_DIGITS:
                text = apply("replace", text, pattern, replacement)
            text = apply("if", apply("isNotMissing", ref(column)), text)  # or else missing
            made.append(
                tag("DerivedField", text, name=name, optype="continuous", dataType="double")
            )
        return made

    def output(self) -> Element:
        number = {"optype": "continuous", "dataType": "double"}
        if not self.classes:
            value = tag("OutputField", name=self._predicted, **number, feature="predictedValue")
            return tag("Output", value)
        probabilities = (
            tag("OutputField", name=field, **number, feature="probability", value=name)
            for field, name in zip(self._probabilities, self.classes, strict=True)
        )
        # The target's own value would leave near ties to the evaluator.
        winner = knockout(range(len(self.classes)), self._class, self._match)
        text = {"optype": "categorical", "dataType": "string"}
        last = tag("OutputField", winner, name=self._predicted, **text, feature="transformedValue")
        return tag("Output", *probabilities, last)

    def _class(self, position: int) -> Element:
        # One bin for every probability. PyPMML misreads a Constant with an entity, such as &lt;.
        every = tag("Interval", closure="closedOpen", leftMargin=0)
        named = tag("DiscretizeBin", every, binValue=self.classes[position])
        return tag("Discretize", named, field=self._probabilities[position], dataType="string")

    def _match(self, earlier: range, later: range, first: Element, second: Element) -> Element:
        lead = apply("-", self._best(later), self._best(earlier))
        return apply("if", apply("greaterThan", lead, EPSILON), second, first)

    def _best(self, classes: range) -> Element:
        each = [ref(self._probabilities[k]) for k in classes]
        return apply("max", *each) if each[1:] else each[0]

    def _data_field(self, feature: Feature) -> Element:
        if isinstance(feature, NominalFeature):
            return _categorical(feature.name, feature.values)
        optype, kind = ("categorical", "string") if feature.dates else ("continuous", "double")
        missing = (tag("Value", value=word, property="missing") for word in _MISSING_WORDS)
        return tag("DataField", *missing, name=feature.name, optype=optype, dataType=kind)


def _categorical(name: str, values: Sequence[str]) -> Element:
    listed = (tag("Value", value=value) for value in values)
    return tag("DataField", *listed, name=name, optype="categorical", dataType="string")
