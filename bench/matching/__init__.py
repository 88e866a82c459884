"""Benchmarks of matching, and the training of the shipped ranker."""
