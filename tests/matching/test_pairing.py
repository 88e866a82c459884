from unittest.mock import Mock

import faiss
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from catalogues import one_thread
from pgentity_engine.core import device
from pgentity_engine.matching.retrieval.vector_search import SearchOptions, VectorIndex, approximate, exact
from pgentity_engine.protocol.errors import Error

JOB = one_thread()
METRICS = {"cosine": faiss.METRIC_INNER_PRODUCT, "euclidean": faiss.METRIC_L2}


def normal(rows, size, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, size), np.float32)


def all_scores(queries, vectors, metric):
    """The slow and obvious twin of every search."""
    queries, vectors = queries.astype(float), vectors.astype(float)
    if metric == "euclidean":
        return 1 / (1 + np.linalg.norm(queries[:, None] - vectors, axis=2))
    return queries @ vectors.T / np.outer(*(np.linalg.norm(side, axis=1) for side in (queries, vectors)))


def search(queries, vectors, count, ranges=None, least=None, **options):
    ranges = np.tile([0, len(vectors)], (len(queries), 1)) if ranges is None else ranges
    return VectorIndex(vectors.copy(), SearchOptions(**options), JOB).search(
        queries.copy(), ranges, count, least
    )


def overlap(found, truth):
    return (found[:, :, None] == truth[:, None, :]).any(axis=1).mean()


@given(
    st.sampled_from(list(METRICS)),
    st.lists(st.integers(0, 30), min_size=1, max_size=4).filter(any),
    st.integers(1, 40),
    st.integers(1, 9),
    st.sampled_from([1e-20, 1, 1e20]),
)
def test_search_within_partitions_equals_brute_force(metric, sizes, count, size, scale):
    edges = np.cumsum([0, *sizes])
    vectors, queries = normal(edges[-1], size) * scale, normal(25, size, 1) * scale
    ranges = edges[np.arange(25)[:, None] % len(sizes) + [0, 1]]
    records, scores = search(queries, vectors, count, ranges, metric=metric)
    for row, (truth, (start, stop)) in enumerate(
        zip(all_scores(queries, vectors, metric), ranges, strict=True)
    ):
        found = records[row][records[row] >= 0]
        assert len(set(found)) == min(count, stop - start)
        assert all(start <= record < stop for record in found)
        assert np.allclose(scores[row, : len(found)], truth[found], atol=1e-5)
        assert np.allclose(truth[found], np.sort(truth[start:stop])[::-1][:count], atol=1e-5)


def test_distances_are_right_far_from_the_origin():
    vectors = normal(500, 2) * 0.01 + np.float32([52.5, 113.4])
    records, scores = search(vectors, vectors, 3, metric="euclidean")
    assert (records == np.argsort(-all_scores(vectors, vectors, "euclidean"))[:, :3]).mean() > 0.995
    assert (scores[:, 0] == 1).all()


@given(st.floats(-0.5, 1))
def test_a_threshold_finds_every_pair_above_it(least):
    queries, vectors = normal(20, 4), normal(600, 4, 1)
    records, scores = search(queries, vectors, 600, least=least)
    truth = all_scores(queries, vectors, "cosine")
    for row in range(20):
        assert set(records[row][scores[row] >= least]) >= set(np.flatnonzero(truth[row] > least + 1e-5))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("clusters", "size", "used"), [(0, 65, "_codes"), (300, 24, "_lists")])
def test_the_approximate_index_loses_under_half_a_point(monkeypatch, metric, clusters, size, used):
    monkeypatch.setattr(approximate, "LEAST_PAIRS", 0)
    queries, vectors = normal(4000, size), normal(20_000, size, 1)
    if clusters:
        for points in (queries, vectors):
            points += 4 * normal(clusters, size, 2)[np.arange(len(points)) % clusters]
    index = VectorIndex(vectors.copy(), SearchOptions(metric=metric), JOB)
    found = index.search(queries.copy(), np.tile([0, 20_000], (4000, 1)), 5).records
    assert vars(index._approximate[0])[used].ntotal == 20_000
    assert overlap(found, search(queries, vectors, 5, metric=metric, exact=True).records) >= 0.995


def test_search_is_exact_where_no_index_reaches_the_recall():
    queries, vectors = normal(600, 24), normal(5000, 24, 1)
    found = approximate.Approximate(vectors, faiss.METRIC_L2).nearest(queries, 5)
    assert (found == faiss.knn(queries, vectors, 5)[1]).all()


def test_lsh_pairs_near_vectors_and_few_others():
    vectors = normal(3000, 64)
    queries = vectors[:200] + 0.4 * normal(200, 64, 1)
    hashed = search(queries, vectors, 3000, pairing="lsh", hash_bits=12)
    assert (hashed.records[:, 0] == np.arange(200)).mean() > 0.98
    assert (hashed.records >= 0).mean() < 0.05
    ranked = search(queries, vectors, 5, pairing="lsh_top_k", hash_bits=12)
    for row, truth in enumerate(all_scores(queries, vectors, "cosine")):
        shared = hashed.records[row][hashed.records[row] >= 0]
        assert ranked.scores[row] == pytest.approx(np.sort(truth[shared])[::-1][:5], abs=1e-5)


@given(st.sampled_from(list(METRICS.values())), st.integers(1, 90), st.sampled_from([16, 700, 1 << 20]))
def test_pytorch_search_equals_faiss_in_any_memory(metric, count, memory):
    queries, vectors = normal(7, 8), normal(90, 8, 1)
    found = exact.TorchSearch(torch.device("cpu"), memory).on_device(queries, vectors, count, metric)
    assert (found == faiss.knn(queries, vectors, count, metric)[1]).all()


@pytest.fixture
def pretend_gpu(monkeypatch):
    """Stands in for CUDA, and for the parts of FAISS that only its GPU build has."""

    def knn_gpu(resources, queries, vectors, count, metric, **limits):
        return faiss.knn(queries, vectors, count, metric)

    monkeypatch.setattr(device, "why_not_cuda", lambda: None)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: None)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (8 << 20, 16 << 20))
    monkeypatch.setattr(faiss, "StandardGpuResources", Mock(), raising=False)
    monkeypatch.setattr(faiss, "knn_gpu", Mock(side_effect=knn_gpu), raising=False)


@pytest.mark.parametrize(
    ("setting", "faiss_gpus", "name"),
    [("auto", 1, "FAISS on cuda"), ("auto", 0, "PyTorch on cuda"), ("cpu", 1, "FAISS on the CPU")],
)
def test_the_search_is_chosen_by_itself(pretend_gpu, monkeypatch, setting, faiss_gpus, name):
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: faiss_gpus)
    assert exact.choose_search(one_thread(device=setting)).name == name


@pytest.mark.parametrize(
    ("rows", "count", "by_faiss"), [(400, 2048, True), (400, 2049, False), (3, 5, False)]
)
def test_faiss_on_a_gpu_is_kept_within_its_limits(pretend_gpu, rows, count, by_faiss):
    queries, vectors = normal(rows, 64), normal(3000, 64, 1)
    found = exact.FaissGpuSearch(torch.device("cpu"), 1 << 20).nearest(
        queries, vectors, count, faiss.METRIC_L2
    )
    assert (found == faiss.knn(queries, vectors, count)[1]).mean() > 0.99
    assert faiss.knn_gpu.called == by_faiss
    if by_faiss:
        limits = faiss.knn_gpu.call_args.kwargs
        assert limits["vectorsMemoryLimit"] == limits["queriesMemoryLimit"] == 1 << 20


def test_two_builds_of_faiss_are_caught(tmp_path, monkeypatch):
    installed = device.require_one_faiss()
    (about := tmp_path / "faiss_other-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: faiss-other\nVersion: 1.0\n")
    (about / "top_level.txt").write_text("faiss\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(Error, match=f"{installed} and faiss-other are installed together"):
        device.require_one_faiss()
