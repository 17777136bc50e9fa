"""The one place where a shared value is opened. Every function takes its row of the catalogue.

A holder never sends the share that it has. One holder first adds a fresh mask, and the other takes
it away, which leaves the value as it was. This matters if the receiver is the dealer or gave one of
the inputs: it knows masks that went into the old shares, and from a single such share it could work
out more than the value that is being opened.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from ppdt_core.disclosure.row import Disclosure
from ppdt_party.mpc.cipher.intersection import all_equal
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Residues, Shared, Shares
from ppdt_party.mpc.sharing.words import Unsigned, Words


def reveal(engine: Engine, row: Disclosure, to: Sequence[str], *secrets: Shared) -> list[Unsigned]:
    """Open shares to any parties, in one round.

    Gives: the holders, their shares. Any other receiver passes shares of the same kinds and shapes,
    whose contents are ignored.
    Learns: each party in `to`, the values. Any other party gets zeros.
    """
    link = engine.link
    if engine.is_holder:
        secrets = tuple(_redrawn(engine, secret) for secret in secrets)
        for receiver in to:
            if receiver != link.me:
                link.send(receiver, row, *(secret.local for secret in secrets))
    own = [secret.local for secret in secrets]
    if link.me not in to:
        return [np.zeros_like(share) for share in own]

    first, second = (
        own if holder == link.me else link.receive_like(holder, row, own)
        for holder in engine.holders
    )
    values = [
        secret.with_local(one).combined_with(other)
        for secret, one, other in zip(secrets, first, second, strict=True)
    ]
    link.observe(row, values)
    return values


def reveal_to_miner(engine: Engine, row: Disclosure, secret: Shares) -> Words:
    """This holder's term of a secret, for its reply to the miner. Only the holders call this.

    Gives: the holders, their shares.
    Learns: the miner, the value, by adding the two replies' terms modulo 2**64. One term alone is
    uniformly random.
    """
    engine.link.clear_for_miner(row)
    return _redrawn(engine, secret).local


def reveal_whether_equal(
    engine: Engine, row: Disclosure, tables: Sequence[Sequence[Residues]]
) -> bool:
    """Whether several tables of shared columns are all equal. Only the holders call this.

    Gives: the holders, their shares of the tables.
    Learns: the holders, that one bit, and not where the tables differ.

    Two columns are equal just if the first holder's share of their difference is minus the second
    holder's. So the second negates its shares, and they compare digests under the cipher.
    """
    first, *others = tables
    if not others:
        return True
    digest = hashlib.sha256()
    for table in others:
        for reference, column in zip(first, table, strict=True):
            difference = reference.local.astype(np.int64) - column.local.astype(np.int64)
            if not engine.is_first:
                difference = -difference
            digest.update((difference % reference.modulus).tobytes())
    return all_equal(engine.link, engine.holders, digest.digest(), row)


def _redrawn(engine: Engine, secret: Shared) -> Shared:
    return secret.redrawn(engine.holders_stream, first=engine.is_first)
