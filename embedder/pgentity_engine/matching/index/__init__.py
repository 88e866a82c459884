"""The engine's side of a block index.

A stored index only proposes keys. The caller reads those rows, and the rows that have changed, from the live
table, and they are scored with the Matcher that was fitted when the index was made.
"""
