"""What the party daemon and the miner both use. Internal: not a public interface."""
