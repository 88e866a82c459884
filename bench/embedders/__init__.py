"""Benchmarks of embedders and of vector search."""
