"""PMML 4.4 with the class and the probabilities that `predict` gives.

    from jpmml_evaluator import make_evaluator  # It needs Java.

    make_evaluator("model.pmml").evaluateAll(frame)[["predicted", "p_yes"]]

Read the class from the output `predicted`, since the target field leaves near ties to the
evaluator. No two fields may share a name, so an output or the target that has a column's name gets
underscores, as in `predicted_`.

One tree under a floor is a TreeModel, and boosted trees are a MiningModel that sums TreeModels. One
tree without a floor is a RegressionModel over a derived field for each node. A viewer will not draw
that as a tree, and each row costs time for every node.

An absent value, a blank, `?`, `NA`, `NaN` and the codes under `missing` are missing values. Other
text among numbers or dates is an error in JPMML. Dates are text, in a form that training met or in
ISO form with any offset. JPMML takes no pandas timestamps, so use `astype("string")`. A
`date_format` with weeks or days of the year is refused.

A column with `thousands: "."` is a field of text, in which the number 1.234 reads as 1234. Give
such a column as text, or export with --clean.

A control character other than a tab or a line break makes the document XML 1.1, which Java reads
and Python's `xml` does not. No XML can hold NUL, U+FFFE or U+FFFF. They are written as escapes, so
a category with one counts as unseen.
"""
