"""Runs protocol steps over queues, a thread for each party."""

import queue
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ppdt_party.mpc.dealer.engine import DealerEngine
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.transfer.engine import TransferEngine


class PeerFailedError(Exception):
    pass


class Network:
    """`received[party]` lists every (sender, tag, payload) sent to that party."""

    def __init__(self, names):
        self.names = list(names)
        self.queues = {(a, b): queue.SimpleQueue() for a in names for b in names}
        self.received = defaultdict(list)
        self.stirred = {name: threading.Event() for name in names}

    def link(self, me, audit=lambda step, peer, size: None):
        return Link(me, Endpoint(self, me), audit)

    def run(self, step):
        """Call `step(name)` at every party at once; give the results by name."""

        def guarded(name):
            try:
                return step(name)
            except BaseException:
                for peer in self.names:
                    self.queues[name, peer].put(None)
                    self.stirred[peer].set()
                raise

        with ThreadPoolExecutor(len(self.names)) as pool:
            futures = {name: pool.submit(guarded, name) for name in self.names}
        for future in futures.values():
            if future.exception() and not isinstance(future.exception(), PeerFailedError):
                raise future.exception()
        return {name: future.result() for name, future in futures.items()}


class Endpoint:
    def __init__(self, network, me):
        self.network, self.me = network, me

    def put(self, peer, message):
        payload = b"".join(message.parts)
        self.network.received[peer].append((self.me, message.step, payload))
        self.network.queues[self.me, peer].put(replace(message, parts=[payload]))
        self.network.stirred[peer].set()

    def has_room(self, peer):
        return True

    def wait(self):
        assert self.network.stirred[self.me].wait(timeout=120)
        self.network.stirred[self.me].clear()

    def is_ready(self, peer):
        return not self.network.queues[peer, self.me].empty()

    def check_alive(self):
        pass

    def get(self, peer):
        message = self.network.queues[peer, self.me].get(timeout=120)
        if message is None:
            raise PeerFailedError(peer)
        return message


def run_engines(step, owners=("a", "b", "c"), *, dealer=True):
    """Call `step(engine)` at every party; a and b hold, and c deals, if anyone does.

    Gives the results by name, and the network.
    """
    if not dealer:
        network = Network(owners)
        return network.run(
            lambda name: step(TransferEngine(network.link(name), owners, ("a", "b")))
        ), network
    network = Network(dict.fromkeys([*owners, "c"]))
    return network.run(
        lambda name: step(DealerEngine(network.link(name), owners, ("a", "b"), "c"))
    ), network


def on_shares(function, *secrets, xor_in=(), seed=0, dealer=True):
    """Share the secrets, run `function(engine, *shares)`, and give both holders' results."""
    rng = np.random.default_rng(seed)
    inputs = {"a": [], "b": [], "c": []}
    for position, secret in enumerate(secrets):
        secret = np.asarray(secret)
        if position in xor_in:
            top = 1 if secret.dtype == np.uint8 else np.iinfo(secret.dtype).max
            first = rng.integers(0, top, secret.shape, secret.dtype, endpoint=True)
            second = secret ^ first
        else:
            first = rng.integers(0, 2**64, secret.shape, np.uint64)
            second = secret.astype(np.int64).view(np.uint64) - first
        for name, share in zip("abc", (first, second, np.zeros_like(first)), strict=True):
            inputs[name].append((XorShares if position in xor_in else Shares)(share))
    results, _ = run_engines(lambda e: function(e, *inputs[e.link.me]), ("a", "b"), dealer=dealer)
    return results["a"], results["b"]


def added(shares):
    return (shares[0].local + shares[1].local).view(np.int64)


def xored(shares):
    return shares[0].local ^ shares[1].local
