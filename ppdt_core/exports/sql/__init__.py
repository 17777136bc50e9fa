"""A forest as SQL that gives what `predict` gives. `writer` puts the other modules together."""
