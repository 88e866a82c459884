"""A min-heap of int64 keys in the front of an array, for kernels."""

import numpy as np

from pgentity_engine.core.compiled import step


@step
def sink(heap: np.ndarray, size: int, at: int, key: int) -> None:
    """Puts `key` at `at`, or as far below as it belongs."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += heap[min(child + 1, size - 1)] < heap[child]
        if heap[child] >= key:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = key


@step
def heapify(heap: np.ndarray, size: int) -> None:
    for at in range(size // 2 - 1, -1, -1):
        sink(heap, size, at, heap[at])


@step
def pop(heap: np.ndarray, size: int) -> int:
    """Takes the smallest key from a heap that had `size` of them."""
    smallest = heap[0]
    sink(heap, size - 1, 0, heap[size - 1])
    return smallest


@step
def offer(heap: np.ndarray, size: int, capacity: int, key: int) -> int:
    """Keeps the `capacity` largest keys, and returns the new size. They form a heap only once it is full."""
    if size < capacity:
        heap[size] = key
        if size + 1 == capacity:
            heapify(heap, capacity)
        return size + 1
    if key > heap[0]:
        sink(heap, size, 0, key)
    return size
