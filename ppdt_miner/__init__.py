"""The coordinator. Its public interface is the `ppdt-miner` command."""
