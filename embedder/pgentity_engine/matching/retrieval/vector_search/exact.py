"""Exact search, on the best hardware that is at hand."""

import faiss
import numpy as np
import torch

from pgentity_engine.core.device import choose_device
from pgentity_engine.core.job import Job

#: FAISS selects at most this many neighbours on a GPU.
GPU_MOST_NEIGHBOURS = 2048
# Below this many products, copying to a GPU takes longer than searching in place.
_WORTH_A_GPU = 1 << 26
_MOST_BYTES = 2 << 30


class CpuSearch:
    name, on_gpu = "FAISS on the CPU", False

    def nearest(self, queries: np.ndarray, vectors: np.ndarray, count: int, metric: int) -> np.ndarray:
        """The rows of each query's `count` nearest vectors, of which there are at least that many."""
        return faiss.knn(queries, vectors, count, metric)[1]


class TorchSearch(CpuSearch):
    """Matrix products a tile at a time, for a GPU that FAISS was not built for."""

    on_gpu = True

    def __init__(self, device: torch.device, memory: int) -> None:
        """Each of the queries, the vectors and their products may take `memory` bytes at a time."""
        self.name, self.device, self.memory = f"PyTorch on {device}", device, memory

    def nearest(self, queries: np.ndarray, vectors: np.ndarray, count: int, metric: int) -> np.ndarray:
        if len(queries) * vectors.size < _WORTH_A_GPU:
            return super().nearest(queries, vectors, count, metric)
        return self.on_device(queries, vectors, count, metric)

    def on_device(self, queries: np.ndarray, vectors: np.ndarray, count: int, metric: int) -> np.ndarray:
        floats, size = self.memory // 4, vectors.shape[1]
        shard_rows = max(1, min(len(vectors), floats // size))
        tile_rows = max(1, floats // max(shard_rows, size))
        best = faiss.ResultHeap(len(queries), count, keep_max=True)
        for start in range(0, len(vectors), shard_rows):
            shard = torch.from_numpy(vectors[start : start + shard_rows]).to(self.device)
            # The nearest by distance have the greatest q·v - |v|²/2.
            offsets = shard.norm(dim=1).square() * (-0.5 if metric == faiss.METRIC_L2 else 0)
            values, rows = [], []
            for tile in torch.from_numpy(queries).split(tile_rows):
                top = torch.addmm(offsets, tile.to(self.device), shard.T).topk(min(count, len(shard)))
                values.append(top.values.cpu())
                rows.append(top.indices.cpu())
            best.add_result(torch.cat(values).numpy(), torch.cat(rows).numpy() + start)
        best.finalize()
        return best.I


class FaissGpuSearch(TorchSearch):
    def __init__(self, device: torch.device, memory: int) -> None:
        super().__init__(device, memory)
        self.name = f"FAISS on {device}"
        self._resources = faiss.StandardGpuResources()
        self._resources.setTempMemory(memory)

    def on_device(self, queries: np.ndarray, vectors: np.ndarray, count: int, metric: int) -> np.ndarray:
        if count > GPU_MOST_NEIGHBOURS:
            return super().on_device(queries, vectors, count, metric)
        return faiss.knn_gpu(
            self._resources,
            queries,
            vectors,
            count,
            metric=metric,
            device=self.device.index or 0,
            vectorsMemoryLimit=self.memory,
            queriesMemoryLimit=self.memory,
        )[1]


def choose_search(job: Job) -> CpuSearch:
    """Follows PyTorch's device. Also applies `threads`."""
    device = choose_device(job)
    faiss.omp_set_num_threads(job.settings["threads"])
    if device.type != "cuda":
        return CpuSearch()
    # FAISS cannot use what PyTorch has cached, and other workers may want the same GPU.
    torch.cuda.empty_cache()
    memory = min(_MOST_BYTES, torch.cuda.mem_get_info(device.index or 0)[0] // 8)
    return (FaissGpuSearch if faiss.get_num_gpus() else TorchSearch)(device, memory)


def rescored(
    queries: np.ndarray, vectors: np.ndarray, rows: np.ndarray, count: int, metric: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best `count` of some rows for each query, by values worked out pair by pair. -1 marks a gap."""
    rows = np.ascontiguousarray(rows, np.int64)
    values = np.zeros(rows.shape, np.float32)
    by_distance = metric == faiss.METRIC_L2
    compare = faiss.fvec_L2sqr_by_idx if by_distance else faiss.fvec_inner_products_by_idx
    compare(*map(faiss.swig_ptr, (values, queries, vectors, rows)), vectors.shape[1], *rows.shape)
    values[rows < 0] = np.inf if by_distance else -np.inf
    order = np.argsort(values if by_distance else -values, axis=1)[:, :count]
    return np.take_along_axis(rows, order, axis=1), np.take_along_axis(values, order, axis=1)
