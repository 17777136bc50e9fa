"""What a document takes and gives. All its fields share one set of names."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from ppdt_core.days import SECONDS_PER_DAY, to_days
from ppdt_core.exports.pmml.elements import apply, ref, tag
from ppdt_core.exports.pmml.inputs import Input, headers_of
from ppdt_core.exports.scoring import PREDICTED, knockout, last_second, probability_name
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.schema import Feature, NumericFeature


class Fields:
    def __init__(self, features: Sequence[Feature], label: str, classes: Sequence[str]) -> None:
        self.classes = classes
        self._headers = [name for feature in features for name in headers_of(feature)]
        self._taken = set(self._headers)
        wanted = [PREDICTED, *map(probability_name, classes)]
        clashing = self._taken.intersection(wanted)
        self._taken.update(wanted)
        self._predicted, *self._probabilities = (
            self.fresh(name) if name in clashing else name for name in wanted
        )
        self._target = self.fresh(label or "class")
        self._inputs = {each.name: Input(each, self.fresh) for each in features}
        self._dates = {e.name for e in features if isinstance(e, NumericFeature) and e.dates}
        # Every inner model needs an input, even if no tree has a test.
        self._filler = self.fresh("nothing")

    def fresh(self, name: str) -> str:
        """The name, with underscores added until no other field has it."""
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def any_input(self) -> str:
        return next((each.tested for each in self._inputs.values()), self._filler)

    def tested(self, column: str) -> str:
        """The field that a test of the column reads."""
        return self._inputs[column].tested

    def threshold(self, column: str, value: float) -> tuple[float, list[Element]]:
        """What to compare the tested field with, and for a date a note for people."""
        if column not in self._dates:
            return value, []
        moment = last_second(value)
        seconds = round(to_days(moment) * SECONDS_PER_DAY)
        return seconds, [tag("Extension", name="date", value=str(moment))]

    def dictionary(self) -> Element:
        if self.classes:
            target = _categorical(self._target, self.classes)
        else:
            target = tag("DataField", name=self._target, optype="continuous", dataType="double")
        return tag(
            "DataDictionary",
            *(field for each in self._inputs.values() for field in each.data_fields),
            target,
        )

    def schema(self) -> Element:
        """Of the outermost model."""
        inputs = (tag("MiningField", name=name) for name in self._headers)
        return tag("MiningSchema", self.target(), *inputs)

    def target(self) -> Element:
        return tag("MiningField", name=self._target, usageType="target")

    def derived(self) -> list[Element]:
        """The fields that are made from the raw columns."""
        if self._inputs:
            return [each for column in self._inputs.values() for each in column.derived]
        zero = apply("+", 0, 0)
        return [
            tag("DerivedField", zero, name=self._filler, optype="continuous", dataType="double")
        ]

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


def _categorical(name: str, values: Sequence[str]) -> Element:
    listed = (tag("Value", value=value) for value in values)
    return tag("DataField", *listed, name=name, optype="categorical", dataType="string")
