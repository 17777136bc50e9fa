"""Training on shares when parties hold different columns. Start with `protocol.py`."""
