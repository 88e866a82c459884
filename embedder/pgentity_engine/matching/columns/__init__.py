"""Finds what kind each column is, and reads its values as words, numbers and dates."""
