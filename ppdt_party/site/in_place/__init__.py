"""Tables that stay in their engine, which does the counting.

docs/reference/tables.md says what each engine sees and keeps.

A run reads its table many times. On a server it takes a checksum of the columns in use before the
first pass, after opening the table, and before a result is used. The run stops if two checksums
differ, or if counts no longer add up. Spark has no snapshot, so a change that is undone between
two checksums is noticed only if it moves a count. A random value in `query` stops a run on
PostgreSQL, and the current time can stop one on Spark.

A level of one tree takes two passes over the table, and a level of a boosting round takes one.
Each further 30 columns, or batch of nodes, adds a pass. Finding a numeric column's cuts can take
several passes of its own. A resumed boosting takes one pass for each round that it had finished.
"""
