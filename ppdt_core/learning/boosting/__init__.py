"""Gradient boosting in whole numbers, so that a secure run gives the plain trainer's model exactly.

`arithmetic`, `public_tables` and `candidates` are the public rules that both follow. The other
modules apply those rules in the clear. docs/reference/models.md says how XGBoost differs.

1. Every row's score starts at the log odds of the classes. With more than two classes it starts at
   the logarithm of each class's share, and in a regression at the mean outcome.
2. In each round a row has a gradient and a Hessian of the loss, both multiplied by its weight.
3. A tree grows level by level. Let G and H be the sums of those at a node, and let the node's merit
   be G**2 / (H + lambda). A test gains the merits of its two sides, less the node's own. The test
   that gains most wins, and the node stays a leaf if no test gains.
4. A leaf adds -learning_rate * G / (H + lambda) to the scores of its rows.

Source: Chen and Guestrin, "XGBoost: A Scalable Tree Boosting System" (KDD 2016).
"""
