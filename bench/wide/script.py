"""The command line's peer: `python -m bench.wide.script PEER OUTPUT A.csv [B.csv]` blocks files.

It prints the seconds of searching that it left out, and scaled up.
"""

import csv
import sys
from functools import partial
from time import perf_counter

import numpy as np

from bench.matching import libraries

PEERS = {
    "bm25s": libraries.bm25s,
    # It searches more slowly, but has nothing to compile.
    "bm25s_numpy": partial(libraries.bm25s, backend="numpy"),
    "sparse_dot_topn": libraries.sparse_dot_topn,
}
_SEARCH_SECONDS = 1.5


def neighbours(peer: str, left: list[str], right: list[str], k: int) -> tuple[np.ndarray, float]:
    """A row for every left text, and the seconds left out. A sample's rows are repeated to fill it."""
    search = PEERS[peer](left, right, k + (left is right))
    search(np.arange(1))
    started = perf_counter()
    result = libraries.within(_SEARCH_SECONDS, len(left), search, 0)
    unrun = (result.seconds - (perf_counter() - started)) * (len(result.asked) < len(left))
    return np.resize(result.found[:, -k:], (len(left), k)), unrun


def main(peer: str, output: str, *paths: str) -> None:
    keys, texts = [], []
    for path in paths:
        with open(path, newline="", encoding="utf-8") as file:
            rows = list(csv.reader(file))[1:]
        keys.append([row[0] for row in rows])
        texts.append([" ".join(row[1:]) for row in rows])
    found, unrun = neighbours(peer, texts[0], texts[-1], 10)
    with open(output, "w", newline="", encoding="utf-8") as file:
        pairs = zip(keys[0], found.tolist(), strict=True)
        csv.writer(file).writerows((key, keys[-1][it]) for key, others in pairs for it in others)
    print(unrun)


if __name__ == "__main__":
    main(*sys.argv[1:])
