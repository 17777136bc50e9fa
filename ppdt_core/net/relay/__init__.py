"""Reaching a party through the relay. The relay itself is in ppdt_miner/relay/.

Every connection to the relay begins as a `Line`: mutual TLS, a greeting each way, and one request.

| Request | From | The relay |
| --- | --- | --- |
| `attend` | A party | Keeps the line, and sends `ring` with a ticket for each call to that party |
| `call`, a party | Anyone | Rings that party, and says `joined` once it has answered |
| `answer`, a ticket | The party that was rung | Says `joined` |
| `look` | Anyone | Says when it started and took its topology, and which parties attend |

After `joined`, both lines end their TLS, and the relay copies bytes between them. Those bytes are
the caller's gRPC connection to the daemon, with mutual TLS of its own, so a second layer would
protect nothing more.

A daemon's courier imports this package at each start, so it must not import the configuration,
which would bring in gRPC, NumPy and DuckDB.
"""
