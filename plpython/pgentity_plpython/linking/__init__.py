"""Training, changing and using linkers."""
