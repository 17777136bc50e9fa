"""Putting the whole tree together from what the parties keep."""

from functools import reduce

from ppdt_core.errors import DataError
from ppdt_core.model import Model, Shape
from ppdt_core.tree import Tree
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyStub
from ppdt_miner.check import require_ready
from ppdt_miner.parties import Parties


def export(parties: Parties, name: str, shape: Shape) -> Tree:
    def fetch(stub: PartyStub, _: str) -> Model:
        chunks = stub.Export(wire.ModelName(model=name))
        return Model.model_validate_json(b"".join(chunk.data for chunk in chunks))

    require_ready(parties)
    pieces = parties.ask(fetch)
    if strays := [party for party, piece in pieces.items() if piece.run != shape.run]:
        raise DataError(
            f"The model {name} at {', '.join(strays)} is from another run than the miner's.",
            fix="Train it again with --overwrite, or restore the files of one run.",
        )
    return reduce(Model.joined, pieces.values()).tree()
