"""Finds the rows that describe the same thing. Start at pipeline.py, which shows the whole of it."""
