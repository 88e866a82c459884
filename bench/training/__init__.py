"""The training of the shipped ranker: `python -m bench.training`."""
