"""Table 1 of horizontal data. protocol.py has its steps, and docs/describe.md its rules."""
