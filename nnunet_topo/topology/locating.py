"""A voxel to show for each feature."""

from itertools import product

import numpy as np

from nnunet_topo.topology.run_complex import RunComplex
from nnunet_topo.topology.runs import Grid

_BOX = np.array(list(product((-1, 0, 1), repeat=3)))


def component_voxels(grid: Grid, runs: np.ndarray, component: np.ndarray) -> np.ndarray:
    """For each component, the middle of its middle run, which lies inside it whatever its shape."""
    sizes = np.bincount(component)
    middle = np.argsort(component, kind="stable")[np.cumsum(sizes) - sizes + sizes // 2]
    return grid.voxels((runs[middle].sum(1) - 1) // 2)


def voxels_on_loops(part: RunComplex, tunnels: np.ndarray, other: np.ndarray, scale: int = 1) -> np.ndarray:
    """For loops that pass through a defect, such as a bridge: where each lies deepest outside the `other` mask."""
    starts = np.concatenate([part.plane_overlaps[:, 0], part.row_overlaps[:, 0]])
    last = np.array(other.shape) - 1
    voxels = np.empty((len(tunnels), 3), np.int64)
    named: set[int] = set()
    bounds, edges = part.loops(tunnels)
    for tunnel in range(len(tunnels)):
        loop = edges[bounds[tunnel] : bounds[tunnel + 1]]
        positions = _walk(part, loop, starts[loop])
        is_outside = ~other[tuple(part.grid.voxels(positions).T)]
        positions = positions[is_outside] if is_outside.any() else positions[-1:]
        where = part.grid.voxels(positions)
        depth = (~other[tuple(np.clip(where[:, None] + scale * _BOX, 0, last).T)]).sum(0)
        # A loop can pass through older defects too, which have been named by now.
        depth = np.where([position in named for position in positions.tolist()], 0, depth)
        best = np.lexsort((positions, depth))[-1]
        voxels[tunnel] = where[best]
        named.update(positions[np.abs(where - where[best]).max(1) <= 4 * scale].tolist())
    return voxels


def voxels_that_fill(mask: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A voxel in each defect, such as a hole, that a loop of `mask` runs round and the `other` mask fills.

    By duality, each is a loop of the background that runs through the defect, and that the union's background lacks.
    """
    narrower = _as_face_connected(np.pad(~(mask | other), 1, constant_values=True))
    background = RunComplex(_as_face_connected(np.pad(~mask, 1, constant_values=True)))
    through_defects = np.setdiff1d(background.tunnels, RunComplex(narrower).tunnels_in(background), assume_unique=True)
    return voxels_on_loops(background, through_defects, narrower, scale=2) // 2 - 1


def _as_face_connected(mask: np.ndarray) -> np.ndarray:
    """A fully connected mask at twice the resolution, with a voxel for each face, edge and corner between its own."""
    for axis in reversed(range(mask.ndim)):
        doubled = mask.repeat(2, axis)
        np.moveaxis(doubled, axis, 0)[1:-1:2] |= np.moveaxis(mask, axis, 0)[1:]
        mask = doubled
    return mask


def _walk(part: RunComplex, loop: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Every position on a loop: both ends of each overlap, and the stretches along the runs between them."""
    steps = np.where(loop < len(part.plane_overlaps), part.grid.plane, part.grid.row)
    # A loop enters and leaves each of its runs once, so the sorted ends pair up.
    first, last = np.sort(np.concatenate([starts, starts - steps])).reshape(-1, 2).T
    lengths = last - first + 1
    return np.repeat(first - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
