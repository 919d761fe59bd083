"""Sparse Gaussian elimination over GF(2)."""

import numpy as np

from nnunet_topo.topology.compiled import compiled


class Echelon:
    """A subspace, held as vectors whose highest entries (their pivots) all differ."""

    def __init__(self, dimension: int) -> None:
        self._offset = np.full(dimension, -1, np.int64)  # where the vector with this pivot starts in the pool
        self._pool = np.empty(4 * dimension + 2, np.int32)  # for each vector: a length, then its other entries
        self._used = 0
        self._state = np.zeros(dimension, np.uint8)
        self._heap = np.empty(dimension, np.int32)

    def insert(self, bounds: np.ndarray, entries: np.ndarray) -> np.ndarray:
        """Add vectors `entries[bounds[i]:bounds[i + 1]]` in turn. Return their pivots, -1 for those already spanned.

        Negative entries are skipped, and repeated ones cancel.
        """
        pivots = np.empty(len(bounds) - 1, np.int32)
        done = 0
        while True:
            done, self._used = _insert(
                bounds, entries, pivots, done, self._offset, self._pool, self._used, self._state, self._heap
            )
            if done == len(pivots):
                return pivots
            self._pool = np.concatenate([self._pool, np.empty_like(self._pool)])

    def free(self) -> np.ndarray:
        """The indices that are no vector's pivot."""
        return np.flatnonzero(self._offset < 0)

    def remove(self, pivots: np.ndarray) -> None:
        """Take back the latest vectors, given what `insert` returned for them."""
        self._offset[pivots[pivots >= 0]] = -1


_SET, _QUEUED = 1, 2


@compiled
def _insert(
    bounds: np.ndarray,
    entries: np.ndarray,
    pivots: np.ndarray,
    first: int,
    offset: np.ndarray,
    pool: np.ndarray,
    used: int,
    state: np.ndarray,
    heap: np.ndarray,
) -> tuple[int, int]:
    """Stops early when the pool could overflow. The vector in hand is a max-heap of entries, with a bit for each."""
    for vector in range(first, len(pivots)):
        if used + len(offset) + 1 > len(pool):
            return vector, used
        size = 0
        begin, end, is_stored = bounds[vector], bounds[vector + 1], False
        while True:
            for k in range(begin, end):
                entry = pool[k] if is_stored else entries[k]
                if entry < 0:
                    continue
                if not state[entry] & _QUEUED:
                    at = size
                    size += 1
                    while at and heap[(at - 1) >> 1] < entry:
                        heap[at] = heap[(at - 1) >> 1]
                        at = (at - 1) >> 1
                    heap[at] = entry
                state[entry] = (state[entry] ^ _SET) | _QUEUED
            pivot = -1
            while size and pivot < 0:
                top = heap[0]
                size -= 1
                at, last = 0, heap[size]
                while 2 * at + 1 < size:
                    child = 2 * at + 1
                    child += child + 1 < size and heap[child + 1] > heap[child]
                    if heap[child] < last:
                        break
                    heap[at] = heap[child]
                    at = child
                heap[at] = last
                if state[top] & _SET:
                    pivot = top
                state[top] = 0
            if pivot < 0 or offset[pivot] < 0:
                break
            begin = offset[pivot] + 1
            end, is_stored = begin + pool[begin - 1], True
        pivots[vector] = pivot
        if pivot >= 0:
            offset[pivot] = used
            used += 1
            for k in range(size):
                pool[used] = heap[k]
                used += state[heap[k]] & _SET
                state[heap[k]] = 0
            pool[offset[pivot]] = used - offset[pivot] - 1
    return len(pivots), used
