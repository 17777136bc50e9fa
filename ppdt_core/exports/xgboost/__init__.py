"""Boosted trees in the JSON format of XGBoost, and rows as the matrix that such a file takes."""
