"""Rules that bring text to one spelling, for the kinds to choose from.

Except for markup, they take a column's folded values, each ended by SEPARATOR, and never look across one.
"""
