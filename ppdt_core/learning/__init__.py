"""How trees are learned: the options, the rules, pruning and the plain trainers."""
