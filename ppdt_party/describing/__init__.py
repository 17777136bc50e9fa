"""Table 1 of horizontal data. protocol.py has its steps, and suppression.py its rules."""
