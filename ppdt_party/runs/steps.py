"""One party's side of one run: its steps in order, each only once every party consents to it."""

from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.runs.model_steps import use_model
from ppdt_party.runs.participant import Call, Participant, Rpc
from ppdt_party.runs.table_steps import use_table

_NOTHING = Rpc(0)


class Steps:
    def __init__(self, me: Participant) -> None:
        self.me = me
        self._script = use_model(me) if me.job.uses_model else use_table(me)
        self._due, self._taken = next(self._script), 0

    def take(self, rpc: Rpc, step: wire.Step) -> wire.StepReply | bytes:
        """A party is charged in `Agree`, so its consent to a later step also says that it was."""
        me, due, self._due = self.me, self._due, _NOTHING  # after a failure, nothing is due
        if step.number != self._taken or rpc not in due:
            raise me.out_of_order()
        self._taken += 1
        me.reply = wire.StepReply()
        try:
            me.gate.admit()  # at every step: the steward may have withdrawn since the last
            if rpc is not Rpc.AGREE:
                me.consent([rpc.name, step.number, step.open_nodes])
            self._due = self._script.send(Call(rpc, step))
        except StopIteration:
            pass
        finally:
            me.outlet.flush()
        return me.reply
