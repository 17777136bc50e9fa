"""Whole boosted trees, for use from Python."""

from ppdt_miner.exported_model import ExportedModel


class BoostedTrees(ExportedModel):
    """An exported boosted model. It predicts on this machine, with no party involved.

    model = load_model("model.json")
    frame["risk"] = model.predict_proba(frame)[:, 1]
    """

    def __repr__(self) -> str:
        return f"<BoostedTrees label={self._model.label!r} trees={len(self._model.trees)}>"
