"""The back end of a dealer that has no table. It learns only the sizes of the computation."""

from ppdt_core.shape import ShapeNode
from ppdt_party.training.joint import Joint


class DealerOnlyBackend:
    def __init__(self, joint: Joint) -> None:
        self._joint = joint

    def unite(self) -> None:
        self._joint.follow()

    def load_rows(self) -> None:
        self._joint.follow()

    def grow_level(self) -> list[ShapeNode]:
        self._joint.follow()
        return []

    def prune(self) -> list[ShapeNode]:
        self._joint.follow()
        return []

    def model(self) -> None:
        return None
