"""Runs every kernel once, which loads it or compiles it.

As a program, it compiles them all into the folder that NUMBA_CACHE_DIR names.
"""

from pgentity_engine import clustering
from pgentity_engine.embedders import spelling as spelling_vectors
from pgentity_engine.linking.mentions import spelling as near_spellings
from pgentity_engine.matching import operations as matching
from pgentity_engine.matching.columns import reading
from pgentity_engine.matching.index import operations as lookups


def warm_up() -> None:
    for module in (reading, matching, lookups, clustering, spelling_vectors, near_spellings):
        module.rehearse()


if __name__ == "__main__":
    warm_up()
