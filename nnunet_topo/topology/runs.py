"""Masks as sorted runs of voxels along the last axis.

A mask of sheets has far fewer runs than voxels. Runs are rows `[start, stop)` of positions in a flattened
grid with a margin, so that "the same place one row or plane earlier" is a shift by a constant.
"""

from dataclasses import dataclass

import numpy as np

from nnunet_topo.topology.betti import Connectivity
from nnunet_topo.topology.compiled import compiled


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    """Of the mask; 2D counts as a single plane."""

    @property
    def row(self) -> int:
        return self.shape[-1] + 2

    @property
    def plane(self) -> int:
        return (self.shape[-2] + 1) * self.row

    def runs(self, mask: np.ndarray) -> np.ndarray:
        framed = np.zeros((*self.shape[:-2], self.shape[-2] + 1, self.row), bool)
        framed[..., :-1, 1:-1] = mask
        flat = framed.ravel()
        return np.flatnonzero(flat[1:] != flat[:-1]).reshape(-1, 2)

    def voxels(self, positions: np.ndarray) -> np.ndarray:
        """Indices into the mask, one row a position."""
        planes, rest = np.divmod(positions, self.plane)
        return np.stack([planes, *np.divmod(rest, self.row)][-len(self.shape) :], axis=-1)

    def touch_border(self, runs: np.ndarray) -> np.ndarray:
        first = self.voxels(runs[:, 0])
        last = first.copy()
        last[:, -1] += runs[:, 1] - runs[:, 0] - 1
        return ((first == 0) | (last == np.array(self.shape) - 1)).any(1)

    def mask(self, runs: np.ndarray) -> np.ndarray:
        """The inverse of `runs`."""
        shape = (*self.shape[:-2], self.shape[-2] + 1, self.row)
        lengths = np.diff(runs.ravel(), prepend=0, append=np.prod(shape))
        return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(shape)[..., :-1, :-2].copy()

    def components(self, runs: np.ndarray, connectivity: Connectivity = "full") -> np.ndarray:
        """Number the connected components from 0, and return each run's."""
        parent = np.arange(len(runs), dtype=np.int32)
        diagonal = (self.plane - self.row, self.plane + self.row) if connectivity == "full" else ()
        for shift in (self.row, self.plane, *diagonal):
            _, upper, lower = overlaps(runs, runs, shift, int(connectivity == "full"))
            join(parent, upper, lower)
        return numbered(parent)


@compiled
def overlaps(a: np.ndarray, b: np.ndarray, shift: int, slack: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where runs of `a` meet runs of `b` moved by `shift`: the common runs, and their indices in `a` and in `b`.

    With a `slack` of 1, runs that touch at a corner meet too.
    """
    most = len(a) + len(b)
    common, in_a, in_b = np.empty((most, 2), np.int64), np.empty(most, np.int32), np.empty(most, np.int32)
    i = j = found = 0
    while i < len(a) and j < len(b):
        start, stop = max(a[i, 0], b[j, 0] + shift), min(a[i, 1], b[j, 1] + shift)
        common[found, 0], common[found, 1], in_a[found], in_b[found] = start, stop, i, j
        found += start < stop + slack
        a_ends, b_ends = a[i, 1] == stop, b[j, 1] + shift == stop
        i += a_ends
        j += b_ends
    return common[:found], in_a[:found], in_b[:found]


@compiled
def containing(outer: np.ndarray, inner: np.ndarray, shift: int) -> np.ndarray:
    """For each run of `inner`, the run of `outer`, moved by `shift`, that it starts in."""
    result = np.empty(len(inner), np.int32)
    j = 0
    for i in range(len(inner)):
        while outer[j, 1] + shift <= inner[i, 0]:
            j += 1
        result[i] = j
    return result


@compiled
def join(parent: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Unite pairs in order in the forest `parent`. Return which pairs were apart until then."""
    was_apart = np.empty(len(first), np.bool_)
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        parent[max(a, b)] = min(a, b)
        was_apart[pair] = a != b
    return was_apart


@compiled
def numbered(parent: np.ndarray) -> np.ndarray:
    """Number the trees that `join` made from 0, in order of their first member."""
    number = np.empty(len(parent), np.int32)
    count = 0
    for i in range(len(parent)):
        number[i] = count if parent[i] == i else number[parent[i]]
        count += parent[i] == i
    return number
