"""Training, embedding and search on the CPU and on a GPU. It needs only the engine: no PostgreSQL, no data.

python -m bench.embedders.gpu [--rows 100000] [--method autoencoder]
"""

import argparse
import random
import string
from time import perf_counter

import faiss
import numpy as np
import torch

from pgentity_engine.core.device import why_not_cuda
from pgentity_engine.core.job import Job
from pgentity_engine.embedders.embedder import fit, read_embedder, sample_records
from pgentity_engine.matching.retrieval.vector_search import SearchOptions, VectorIndex
from pgentity_engine.matching.retrieval.vector_search.exact import TorchSearch, choose_search
from pgentity_engine.protocol.methods import TRAINED
from pgentity_engine.protocol.options import Recipe

K = 10


def tables(rows: int) -> tuple[list[str], list[str]]:
    """Rows of the same number match: the right one loses a word, and the last letter of another."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 9))) for _ in range(50_000)]
    left = [[words[int(len(words) ** rng.random()) - 1] for _ in range(8)] for _ in range(rows)]
    return [" ".join(row) for row in left], [" ".join(row[1:])[:-1] for row in left]


def report(step: str, where: object, started: float, found: np.ndarray | None = None) -> None:
    seconds = perf_counter() - started
    recall = "-" if found is None else f"{(found == np.arange(len(found))[:, None]).any(axis=1).mean():.2%}"
    print(f"| {step} | {where} | {seconds:.2f} | {recall} |", flush=True)


def run(device: str, method: str, left: list[str], right: list[str]) -> None:
    job, recipe = Job(), Recipe()
    job.settings["device"] = device
    search = choose_search(job)
    started = perf_counter()
    embedder = read_embedder(fit(method, recipe, sample_records(left + right, recipe), job), job)
    report(f"train {method}", device, started)
    started = perf_counter()
    queries, vectors = embedder.embed(left, job), embedder.embed(right, job)
    report("embed", device, started)
    started = perf_counter()
    index = VectorIndex(vectors.copy(), SearchOptions(), job)
    found = index.search(queries.copy(), np.tile([0, len(vectors)], (len(queries), 1)), K)
    report("search", search.name, started, found.records)
    if isinstance(search, TorchSearch):
        # The path past FAISS's limit on k must find the same neighbours.
        twin, started = TorchSearch(search.device, search.memory), perf_counter()
        report("search", twin.name, started, twin.nearest(queries, vectors, K, faiss.METRIC_INNER_PRODUCT))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--method", choices=TRAINED, default="autoencoder")
    given = parser.parse_args()
    fault = why_not_cuda()
    print(f"Only the CPU is measured: {fault}" if fault else torch.cuda.get_device_name())
    print(f"\n| step | where | seconds | recall at {K} |\n|---|---|--:|--:|")
    for device in ["cpu"] if fault else ["cpu", "cuda"]:
        run(device, given.method, *tables(given.rows))


if __name__ == "__main__":
    main()
