"""From an invitation and a table to a configured site."""
