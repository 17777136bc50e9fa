"""Follows a run's script: each step in its turn, and only once every party consents to it."""

from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.tables.reading.sessions import Sessions
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.runs.participant import Call, Participant
from ppdt_party.runs.scripts import SCRIPTS

_BATCHES_AN_ENTRY = 200


class Steps:
    def __init__(self, me: Participant, sessions: Sessions | None = None) -> None:
        self.me, self.sessions = me, sessions or Sessions()
        self._script = SCRIPTS[me.job.purpose](me)
        self._taken = 0
        self._due: set[Rpc] = set()
        self._wait_for(next(self._script))

    def take(self, rpc: Rpc, step: wire.Step) -> wire.StepReply | bytes:
        """Run the script up to its next `yield`, and return the reply for the miner."""
        try:
            with self.sessions.at_work():
                return self._take(rpc, step)
        finally:
            if not self._due:  # The run has ended or failed, so it has no more use for its table.
                self.sessions.close()

    def _take(self, rpc: Rpc, step: wire.Step) -> wire.StepReply | bytes:
        me = self.me
        is_due = step.number == self._taken and rpc in self._due
        due, self._due = self._due, set()  # If this step fails, no other can follow it.
        if not is_due:
            raise me.out_of_order()
        self._taken += 1
        me.reply = wire.StepReply()
        try:
            me.gate.admit()  # The steward may have withdrawn since the last step.
            if rpc is Rpc.PREDICT and step.only_checks:
                self._due = due
                return me.reply
            if rpc not in (Rpc.AGREE, Rpc.PREDICT):  # These two scripts begin with their own.
                me.consent([rpc, step.number, step.open_nodes, step.rounds_left])
            self._wait_for(self._script.send(Call(rpc, step)))
        except StopIteration:
            pass  # The script has ended, so this was the last step.
        finally:
            # An entry of sizes for each batch would be most of a session's ledger.
            if Rpc.PREDICT not in self._due or step.number % _BATCHES_AN_ENTRY == 1:
                me.outlet.flush()
        return me.reply

    def _wait_for(self, yielded: Rpc | tuple[Rpc, ...]) -> None:
        due = {yielded} if isinstance(yielded, Rpc) else set(yielded)
        assert due <= {Rpc.AGREE, *self.me.job.kind.steps}, "the kind does not declare this step"
        self._due = due
