"""Compares a linker's links with labels. Start at `evaluate`."""
