"""The whole document, for either kind of model."""

from ppdt_core.exports.pmml.boosted import boosted_model
from ppdt_core.exports.pmml.elements import serialised, tag
from ppdt_core.exports.pmml.fields import Fields
from ppdt_core.exports.pmml.tree import tree_model
from ppdt_core.model.ensemble import Ensemble
from ppdt_core.model.prediction import tested_features
from ppdt_core.model.tree import Tree

_NAMESPACE = "http://www.dmg.org/PMML-4_4"


def as_pmml(model: Tree | Ensemble) -> str:
    if isinstance(model, Tree):
        fields = Fields(tested_features(model), model.schema.label, model.schema.classes)
        body = tree_model(model, fields)
    else:
        fields = Fields(list(model.features().values()), model.label, model.classes)
        body = boosted_model(model, fields)
    header = tag("Header", tag("Application", name="ppdt"))
    return serialised(
        tag("PMML", header, fields.dictionary(), body, xmlns=_NAMESPACE, version="4.4")
    )
