"""A forest as SQL that gives what `predict` gives. `writer` puts the other modules together.

Cells
-----
A column may have any type that a loader gives it: text, integers, floats, decimals, booleans, dates
or timestamps. All arithmetic is in doubles. NULL, NaN, a blank, `?`, `NA` and the codes under
`missing` are missing values. Other text among numbers or dates stops the query, with a message that
starts `ppdt:` and names the column and the cell. SQLite reports it as a JSON path error.

A date may be text in ISO form or in a form that training met, and counts to the whole second. A
time without an offset is in UTC. In Trino, a timestamp's zone must be UTC or an offset. A
`date_format` with weeks or days of the year is refused.

SQLite ignores the letter case of a category only in ASCII. It needs its math functions for boosted
trees and for dates. SQLite 3.40 can misread the last bit of a threshold with an extreme exponent.

Names
-----
Names are quoted, so PostgreSQL needs the letter case of training. It also cuts names at 63 bytes.
A column may be named `predicted`, but not `ppdt`. In BigQuery, a character that a name cannot hold
becomes an underscore, as in `p_>50K_`. DuckDB, SQLite and Spark ignore case in names, so the
outputs of classes that differ only in case must be read by position.

An absent column is an error. Without a dialect, SQLite misses that error if the column's name has
no ASCII letter and is also one of its categories.

Values with control characters match exactly, except that without a dialect SQLite 3.40 ends a value
at a NUL. PostgreSQL's names can hold any control character but NUL. Elsewhere, a name with one
other than a tab or line feed is written with an escape, and a comment asks the user to rename the
column. Spark treats `${` in a name likewise.

`%` and `?` stay as they are. Run the query without parameters, or a driver may take them for
placeholders.

Size
----
Each output is a whole formula, so the text grows with the nodes times the outputs. Past 200 kB the
outputs share one formula, except in SQLite, PostgreSQL and Snowflake. To sort by one of those
outputs, put the query in a subquery. PostgreSQL's JIT can take longer to compile such a formula
than it saves, and DuckDB takes seconds to plan a thousand trees.

An export is refused past 1 MB for BigQuery and Trino, and past about 800 tested columns for
PostgreSQL or 1,000 for SQLite. Deep trees are cut into parts and sums are grouped, so that 200
levels and 1,000 rounds stay within SQLite's limits.

Without a dialect, the expression holds a subquery if the model is large, tests a date or a column
with `thousands`, or weighs three or more classes. DuckDB then returns the rows in any order.
"""
