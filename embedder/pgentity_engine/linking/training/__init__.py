"""Makes a linker, and new versions of one. Start at `train`."""
