"""Ranks a pool of candidates, from similarities alone.

One small network judges each pair. A second weighs that judgement against the pair's rivals. A third raises
or lowers the odds of a whole row, by how common matches seem to be in these tables.
"""
