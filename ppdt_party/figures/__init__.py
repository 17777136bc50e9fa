"""The figures of held-out rows, worked out on shares. Nothing in this folder opens a figure.

The tallies and their sums are those of ppdt_core/metrics/tally.py.
"""
