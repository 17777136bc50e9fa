"""Stubs generated from proto/ppdt.proto by `make stubs`."""
