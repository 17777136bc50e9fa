"""The whole document, for either kind of model."""

from ppdt_core.exports.pmml.elements import serialised, tag
from ppdt_core.exports.pmml.fields import Fields
from ppdt_core.exports.pmml.sided_trees import boosted_model, whole_row_model
from ppdt_core.exports.pmml.weighted_tree import tree_model
from ppdt_core.model.forest import Forest

_NAMESPACE = "http://www.dmg.org/PMML-4_4"


def as_pmml(forest: Forest) -> str:
    fields = Fields(list(forest.features().values()), forest.label, forest.classes)
    if forest.is_boosted:
        body = boosted_model(forest, fields)
    elif forest.is_whole_row_tree:
        body = whole_row_model(forest, fields)
    else:
        body = tree_model(forest, fields)
    header = tag("Header", tag("Application", name="ppdt"))
    return serialised(
        tag("PMML", header, fields.dictionary(), body, xmlns=_NAMESPACE, version="4.4")
    )
