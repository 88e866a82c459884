"""Reads the values of columns as words, numbers and dates."""
