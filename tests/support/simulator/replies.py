"""The miner's view: the parties' replies, sorted into opened values and procedure."""

from dataclasses import dataclass

from tests.support.simulator.views import MINER


@dataclass
class Traffic:
    """A party's bytes, which it rounds to seven bits.

    They include its told facts, whose lengths depend on names and serial numbers. So the real
    figure may be one step of that rounding away from the stand-in's.
    """

    sent: int

    def __eq__(self, other):
        step = 2 ** max(0, max(self.sent, other.sent).bit_length() - 7)
        return abs(self.sent - other.sent) <= step


def add_replies(recording):
    view = recording.views[MINER]
    for party, replies in recording.replies.items():
        for rpc, reply in replies:
            rest = type(reply)()
            rest.CopyFrom(reply)
            rest.ClearField("bytes_sent")
            view.procedure[f"replies of {party}"].append((rpc, Traffic(reply.bytes_sent), rest))
