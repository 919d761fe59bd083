"""Correct, infeasible and too long or short paths along centre lines (Wegner et al.), as Mosinska et al. use them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from skimage.graph import pixel_graph

PAIRS = 200
LENGTH_TOLERANCE = 0.1


@dataclass
class CentreLine:
    """A skeleton, whose voxels are numbered in raster order."""

    skeleton: np.ndarray
    spacing: np.ndarray
    partner: np.ndarray
    """For each voxel, the nearest one of the other skeleton within the tolerance, or -1."""

    @cached_property
    def graph(self) -> csr_array:
        return pixel_graph(self.skeleton, connectivity=self.skeleton.ndim, spacing=self.spacing)[0]

    @cached_property
    def piece(self) -> np.ndarray:
        return connected_components(self.graph, directed=False)[1]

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
        return dijkstra(self.graph, indices=pair[0], limit=limit)[pair[1]]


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
