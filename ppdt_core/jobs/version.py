"""The check that a miner and its daemons run the same release."""

from ppdt_core.errors import RefusedError

# Raise this with any change to the RPCs, or to the messages between daemons. The miner checks each
# daemon and each daemon checks the miner, so all the daemons of a run have the same version too.
PROTOCOL_VERSION = 4


def require_same_release(party: str, *, party_version: int, miner_version: int) -> None:
    """Raise an error that names whichever of the two must upgrade."""
    if party_version < miner_version:
        raise RefusedError(
            f"{party} runs an older release of ppdt than the miner "
            f"(protocol {party_version}, not {miner_version}).",
            fix=f"{party}'s steward must upgrade it, and restart the daemon.",
            shareable=True,
        )
    if miner_version < party_version:
        raise RefusedError(
            f"The miner runs an older release of ppdt than {party} "
            f"(protocol {miner_version}, not {party_version}).",
            fix="The analyst must upgrade it.",
            shareable=True,
        )
