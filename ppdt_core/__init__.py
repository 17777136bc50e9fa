"""What the party daemon and the miner both use. Internal: not a public interface."""

import os

# gRPC's own log would bury our messages. It reads this when it is first imported.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
