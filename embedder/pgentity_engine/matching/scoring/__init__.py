"""Gives each candidate a probability: first from the pair alone, and then beside its rivals."""
