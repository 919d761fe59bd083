"""The repair steps. Each takes a 2D or 3D boolean mask and returns a new one."""

import numpy as np

from nnunet_topo.topology.runs import Grid, containing
from nnunet_topo.topology.simple_points import in_layers, towards


def drop_specks(mask: np.ndarray, size: int) -> np.ndarray:
    """Remove pieces of fewer than `size` voxels."""
    grid = Grid(mask.shape)
    runs = grid.runs(mask)
    piece = grid.components(runs)
    return grid.mask(runs[np.bincount(piece, np.diff(runs)[:, 0])[piece] >= size])


def fill_cavities(mask: np.ndarray, size: int) -> np.ndarray:
    """Fill enclosed background of fewer than `size` voxels."""
    grid = Grid(mask.shape)
    runs = grid.runs(~mask)
    gap = grid.components(runs, "face")
    stays = np.bincount(gap, np.diff(runs)[:, 0]) >= size
    stays[gap[grid.touch_border(runs)]] = True
    return ~grid.mask(runs[stays[gap]])


def hysteresis(mask: np.ndarray, probability: np.ndarray, low: float, high: float) -> np.ndarray:
    """Extend the mask down to `low`, and keep the pieces that reach `high` somewhere."""
    return _pieces_with(mask | (probability > low), probability > high)


def borrow_topology(mask: np.ndarray, probability: np.ndarray, low: float, high: float) -> np.ndarray:
    """Take the topology of `hysteresis`, and thin back to the mask, the least likely voxels first."""
    extended = hysteresis(mask, probability, low, high)
    return towards(extended, mask & extended, probability)


def plug_holes(mask: np.ndarray, radius: int) -> np.ndarray:
    """Span holes in sheets of up to about `radius` with a thin plug. Pieces are never joined."""
    return towards(in_layers(mask, mask | _narrow_gaps(mask, 2 * radius), 2 * radius), mask)


def close_gaps(mask: np.ndarray, width: int) -> np.ndarray:
    """Join across breaks of `width` voxels or fewer, by as few voxels as it takes.

    A gap that stretches for five voxels along every other axis lies between neighbours, and stays open.
    """
    closed = mask.copy()
    for axis in range(mask.ndim):
        between_neighbours = gaps = _short_gaps(mask, axis, width)
        across = [other for other in range(mask.ndim) if other != axis]
        for other in across:
            between_neighbours = ~_spread(~between_neighbours, other, 2)
        for other in across:
            between_neighbours = _spread(between_neighbours, other, 2)
        closed |= gaps & ~between_neighbours
    return towards(closed, mask)


def cut_bridges(mask: np.ndarray, radius: int) -> np.ndarray:
    """Cut necks of up to about `radius`. Sheets get no holes, but lines that are as thin are cut too."""
    worn = in_layers(mask, mask & ~_narrow_gaps(~mask, 2 * radius), 2 * radius)
    # Crumbs grow back on to their neighbours, and a piece that wore away whole is left as it was.
    worn = drop_specks(worn, (2 * radius + 1) ** mask.ndim)
    return towards(worn, mask) | (mask & ~_pieces_with(mask, worn))


def _pieces_with(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    grid = Grid(mask.shape)
    runs = grid.runs(mask)
    piece = grid.components(runs)
    return grid.mask(runs[np.isin(piece, piece[containing(runs, grid.runs(mask & seeds), 0)])])


def _narrow_gaps(mask: np.ndarray, longest: int) -> np.ndarray:
    return np.logical_or.reduce([_short_gaps(mask, axis, longest) for axis in range(mask.ndim)])


def _spread(mask: np.ndarray, axis: int, reach: int) -> np.ndarray:
    result = mask.copy()
    source, target = np.moveaxis(mask, axis, 0), np.moveaxis(result, axis, 0)
    for step in range(1, reach + 1):
        target[step:] |= source[:-step]
        target[:-step] |= source[step:]
    return result


def _short_gaps(mask: np.ndarray, axis: int, longest: int) -> np.ndarray:
    """Runs of background along `axis`, `longest` voxels at most, with foreground at both ends."""
    gaps, before = np.zeros_like(mask), np.zeros_like(mask)
    source, found, near = (np.moveaxis(each, axis, 0) for each in (mask, gaps, before))
    for step in range(1, longest + 1):  # `near`: foreground lies within `step` voxels before
        near[step:] |= source[:-step]
        after = longest + 1 - step
        found[:-after] |= near[:-after] & source[after:]
    return gaps & ~mask
