"""Secure scoring, and the back ends that grow a tree with it, one for each partitioning."""
