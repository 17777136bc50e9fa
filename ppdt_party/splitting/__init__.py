"""From shares of a node's counts to shares of its best split."""
