"""Writes the pages of docs/reference/ whose facts are in the code. Run it with `make docs`."""
