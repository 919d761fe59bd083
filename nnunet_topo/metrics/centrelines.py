"""Scores on skeletons: correctness, completeness and quality (Wiedemann et al.), and clDice (Shit et al.)."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from nnunet_topo.metrics.overlap import Scores
from nnunet_topo.metrics.paths import CentreLine, path_scores
from nnunet_topo.topology.locating import component_voxels
from nnunet_topo.topology.runs import Grid, containing


def centreline_scores(
    prediction: np.ndarray, label: np.ndarray, tolerance: float = 2.0, spacing: Sequence[float] | None = None
) -> Scores:
    """Compare the skeletons of two masks. `tolerance` is in the units of `spacing`, or in voxels without it."""
    masks = [np.asarray(mask, dtype=bool) for mask in (prediction, label)]
    steps = np.ones(masks[0].ndim) if spacing is None else np.asarray(spacing, float)
    skeletons = [_skeleton(mask) for mask in masks]
    points = [np.argwhere(skeleton) for skeleton in skeletons]
    lines, reach = [], tolerance * (1 + 1e-6) + 1e-12
    for own, other in zip(points, points[::-1]):
        distance, nearest = KDTree(other * steps).query(own * steps, distance_upper_bound=reach)
        lines.append(CentreLine(own, steps, np.where(np.isfinite(distance), nearest, -1)))
    predicted, labelled = (len(each) for each in points)
    correct, complete = (int(np.count_nonzero(line.partner >= 0)) for line in lines)
    precision, recall = (
        np.count_nonzero(skeleton & other) / max(len(own), 1)
        for skeleton, other, own in zip(skeletons, masks[::-1], points)
    )
    scores = {
        "correctness": correct / max(predicted, 1),
        "completeness": complete / max(labelled, 1),
        "quality": correct / max(predicted + labelled - complete, 1),
        "clDice": 2 * precision * recall / (precision + recall) if precision + recall else 0.0,
        **path_scores(*lines),
    }
    return {key: float(value) if predicted + labelled else None for key, value in scores.items()}


def _skeleton(mask: np.ndarray) -> np.ndarray:
    """scikit-image's thinning, which can erase a 3D piece of even width whole; such a piece keeps its middle voxel."""
    skeleton = skeletonize(mask)
    grid = Grid(mask.shape)
    runs = grid.runs(mask)
    component = grid.components(runs)
    kept = component[containing(runs, grid.runs(skeleton), 0)]
    skeleton[tuple(np.delete(component_voxels(grid, runs, component), kept, axis=0).T)] = True
    return skeleton
