"""How good a model is on held-out rows: tallies, figures and folds."""
