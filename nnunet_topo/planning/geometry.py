"""Measures of one crop of a label. `mask` is one class; `known` is False under the ignore label."""

import numpy as np
from scipy import ndimage

from nnunet_topo.topology.betti import pieces

TINY = 30


def widths(mask: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The thickness of `mask` at each of its voxels from which both sides can be seen.

    A slab of thickness t with normal n has runs of length t / |n_a| along axis a, so 1 / t² is the
    sum of 1 / run² over the axes. Runs that reach the border or an ignored voxel add nothing.
    """
    state = np.where(known, mask, 2).astype(np.int8)
    inverse_square = np.zeros(mask.shape, np.float32)
    for axis in range(mask.ndim):
        lines = np.moveaxis(state, axis, -1)
        lines = np.pad(lines, [(0, 0)] * (mask.ndim - 1) + [(1, 1)], constant_values=2)
        flat = lines.ravel()
        starts = np.flatnonzero(np.diff(flat, prepend=-1))
        lengths, values = np.diff(starts, append=flat.size), flat[starts]
        bounded = (values == 1) & (np.roll(values, 1) == 0) & (np.roll(values, -1) == 0)
        share = np.repeat((bounded / lengths**2).astype(np.float32), lengths).reshape(lines.shape)
        inverse_square += np.moveaxis(share[..., 1:-1], -1, axis)
    return np.maximum(inverse_square[inverse_square > 0] ** -0.5, 1)


def typical_width(voxel_widths: np.ndarray) -> float | None:
    """The median over crossings: each voxel counts inversely to its width, so thick parts do not outvote thin ones."""
    return _median(voxel_widths, 1 / voxel_widths)


def _median(values: np.ndarray, weights: np.ndarray) -> float | None:
    if not values.size:
        return None
    order = np.argsort(values)
    below = np.cumsum(weights[order], dtype=np.float64)
    return float(values[order[np.searchsorted(below, below[-1] / 2)]])


def typical_extent(crops: list[tuple[np.ndarray, np.ndarray]]) -> float | None:
    """A piece's size over the square or cube of its inner radius, for the piece of the median foreground voxel.

    It is about 4 for a ball of any size, and grows with the length of a line or a sheet.
    """
    sizes, extents = [], []
    for mask, known in crops:
        numbered, count = pieces(mask, "full")
        radii = np.zeros(count + 1)
        np.maximum.at(radii, numbered[mask], ndimage.distance_transform_edt(mask | ~known)[mask])
        sizes.append(np.bincount(numbered.ravel())[1:])
        extents.append(sizes[-1] / radii[1:] ** mask.ndim)
    return _median(np.concatenate([[], *extents]), np.concatenate([[], *sizes]))


def normal_energy(mask: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The squared gradient of the smoothed mask along each axis, away from ignored voxels."""
    smooth = ndimage.gaussian_filter(mask.astype(np.float32), 1, radius=2)
    clear = ndimage.minimum_filter(known, 7)
    return np.array(
        [np.square(np.diff(smooth, axis=a) * np.delete(clear, 0, axis=a)).sum(dtype=float) for a in range(mask.ndim)]
    )


def tiny_features(mask: np.ndarray, known: np.ndarray) -> tuple[int, int]:
    """Pieces and enclosed holes under `TINY` voxels, and all of them. Those that the crop cuts are not tiny."""
    cut = ndimage.maximum_filter(~known, 3, mode="constant", cval=True)
    tiny = total = 0
    for is_foreground, (numbered, count) in ((True, pieces(mask, "full")), (False, pieces(~mask, "face"))):
        is_cut = np.bincount(numbered[cut], minlength=count + 1)[1:] > 0
        tiny += int(((np.bincount(numbered.ravel())[1:] < TINY) & ~is_cut).sum())
        total += count if is_foreground else int((~is_cut).sum())
    return tiny, total
