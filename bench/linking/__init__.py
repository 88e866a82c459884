"""Benchmarks of linking."""
