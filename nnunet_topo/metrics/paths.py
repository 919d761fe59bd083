"""Correct, infeasible and too long or short paths along centre lines (Wegner et al.), as Mosinska et al. use them."""

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from nnunet_topo.topology.compiled import compiled

PAIRS = 200
LENGTH_TOLERANCE = 0.1


@dataclass
class CentreLine:
    """A skeleton, whose voxels are numbered in raster order."""

    voxels: np.ndarray
    spacing: np.ndarray
    partner: np.ndarray
    """For each voxel, the nearest one of the other skeleton within the tolerance, or -1."""

    @cached_property
    def graph(self) -> csr_array:
        touching = KDTree(self.voxels, balanced_tree=False).query_pairs(1, p=np.inf, output_type="ndarray")
        one, other = np.concatenate([touching, touching[:, ::-1]]).T
        lengths = np.linalg.norm(self.points[one] - self.points[other], axis=1)
        return csr_array((lengths, (one, other)), shape=(len(self.voxels),) * 2)

    @cached_property
    def piece(self) -> np.ndarray:
        return connected_components(self.graph, directed=False)[1]

    @cached_property
    def points(self) -> np.ndarray:
        return self.voxels * self.spacing

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Pairs of different, connected voxels that both have partners. None at all if there is no such pair."""
        ends = np.flatnonzero(self.partner >= 0)
        if len(ends) < 2:
            return np.empty((0, 2), int)
        ends = ends[np.argsort(self.piece[ends], kind="stable")]
        first, stop = (np.searchsorted(self.piece[ends], self.piece[ends], side) for side in ("left", "right"))
        usable = np.flatnonzero(stop - first > 1)
        one = rng.choice(usable, count if len(usable) else 0)
        other = rng.integers(first[one], stop[one] - 1)
        return ends[np.stack([one, other + (other >= one)], axis=1)]

    def length(self, pair: np.ndarray, limit: float = np.inf) -> float:
        return _shortest(self.graph.indptr, self.graph.indices, self.graph.data, self.points, pair[0], pair[1], limit)


@compiled
def _shortest(
    starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray, points: np.ndarray, source: int, goal: int, limit: float
) -> float:
    """A*, guided by the straight line to the goal. SciPy's Dijkstra cannot stop there, and searches the whole image."""
    reached = np.full(len(points), np.inf)
    reached[source] = 0.0
    queue = [(0.0, 0.0, source)]
    while queue:
        _, walked, node = heapq.heappop(queue)
        if node == goal:
            return walked
        for edge in range(starts[node], starts[node + 1]):
            neighbour, further = int(np.int64(ends[edge])), walked + lengths[edge]
            if further < reached[neighbour] - 1e-9:  # equal paths differ by rounding
                reached[neighbour], squared = further, 0.0
                for axis in range(points.shape[1]):
                    squared += (points[neighbour, axis] - points[goal, axis]) ** 2
                if further + np.sqrt(squared) <= limit:
                    heapq.heappush(queue, (further + np.sqrt(squared), further, neighbour))
    return np.inf


def path_scores(prediction: CentreLine, label: CentreLine) -> dict[str, float]:
    """Shares of seeded pairs: half are connected in the label, which finds breaks; half in the prediction, for bridges.

    If the skeletons have no two points in common, every path is infeasible.
    """
    rng = np.random.default_rng(0)
    outcomes = []
    for source, target in ((label, prediction), (prediction, label)):
        for pair in source.sample(PAIRS // 2, rng):
            partners = source.partner[pair]
            if target.piece[partners[0]] != target.piece[partners[1]]:
                outcomes.append("paths_infeasible")
                continue
            true_pair, predicted_pair = (pair, partners) if source is label else (partners, pair)
            true = label.length(true_pair)
            predicted = prediction.length(predicted_pair, limit=(1 + 2 * LENGTH_TOLERANCE) * true)
            is_correct = abs(predicted - true) <= LENGTH_TOLERANCE * true
            outcomes.append("paths_correct" if is_correct else "paths_wrong_length")
    if not outcomes:  # skeletons of lone points have no path to get wrong
        is_same = all((line.partner >= 0).all() for line in (prediction, label))
        outcomes = ["paths_correct" if is_same else "paths_infeasible"]
    return {
        key: outcomes.count(key) / len(outcomes) for key in ("paths_correct", "paths_infeasible", "paths_wrong_length")
    }
