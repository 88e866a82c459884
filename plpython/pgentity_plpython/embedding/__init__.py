"""Embedders, and the columns of vectors that they keep."""
