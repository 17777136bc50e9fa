"""The party daemon. Its public interface is the `ppdt-party` command."""
