"""Gradient boosting in whole numbers, so that a secure run gives the plain trainer's model exactly.

`arithmetic`, `public_tables` and `candidates` are the public rules that both follow. The other
modules apply those rules in the clear. See docs/boosting.md.

Source: Chen and Guestrin, "XGBoost: A Scalable Tree Boosting System" (KDD 2016).
"""
