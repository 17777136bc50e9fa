"""A network that measures rounds, and does not take a link's word for them."""

import threading
from collections import defaultdict, deque

from tests.support.memory import Endpoint, Network, PeerFailedError


class TickingNetwork(Network):
    """Messages arrive only when no party can go on without one. Each such moment is a tick.

    So `ticks` is how many one-way delays the work would take on machines of infinite speed.
    """

    def __init__(self, names):
        super().__init__(names)
        self.ticks, self.has_failed = 0, False
        self.under_way, self.arrived = [], defaultdict(deque)
        self.changed, self.at_work, self.idle = threading.Condition(), set(), set()

    def end(self, _, me):
        return _End(self, me)

    def run(self, step):
        def watched(name):
            try:
                return step(name)
            except BaseException:
                self.has_failed = True
                raise
            finally:
                with self.changed:
                    self.at_work.remove(name)
                    self.tick_if_all_are_idle()

        self.at_work = set(self.names)
        return super().run(watched)

    def tick_if_all_are_idle(self):
        if self.idle and self.idle == self.at_work:
            self.has_failed |= not self.under_way  # a deadlock
            for pair, message in self.under_way:
                self.arrived[pair].append(message)
            self.ticks, self.under_way, self.idle = self.ticks + 1, [], set()
            self.changed.notify_all()


class _End(Endpoint):
    def put(self, peer, message):
        with self.network.changed:
            self.network.under_way.append(((self.me, peer), message))

    def is_ready(self, peer):
        return bool(self.network.arrived[peer, self.me])

    def wait(self):
        network = self.network
        with network.changed:
            before = network.ticks
            network.idle.add(self.me)
            network.tick_if_all_are_idle()
            assert network.changed.wait_for(lambda: network.ticks > before, 120)
        if network.has_failed:
            raise PeerFailedError

    def get(self, peer):
        while not self.is_ready(peer):
            self.wait()
        return self.network.arrived[peer, self.me].popleft()
