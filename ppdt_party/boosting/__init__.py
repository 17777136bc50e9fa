"""Boosting's formulas on shares. They give the numbers of `ppdt_core.learning.boosting.formulas`.

Nothing in this folder opens a value or knows how the data is partitioned.
"""
