"""Betti numbers from connected components and the Euler characteristic."""

from itertools import combinations
from typing import Any, Literal

import cc3d
import numpy as np

Connectivity = Literal["full", "face"]
"""Of the foreground: `full` is 8 or 26 neighbours, `face` is 4 or 6. The background has the other."""


def betti_numbers(mask: np.ndarray, connectivity: Connectivity = "full") -> tuple[int, ...]:
    """Pieces and loops of a 2D mask; pieces, tunnels and cavities of a 3D one."""
    mask = np.asarray(mask, dtype=bool)
    background = np.pad(~mask, 1, constant_values=True)
    count = pieces(mask, connectivity)[1]
    if connectivity == "face":
        euler = _euler(mask)
    else:  # Alexander duality turns the padded background's characteristic into the mask's
        euler = 1 - _euler(background) if mask.ndim == 2 else _euler(background) - 1
    if mask.ndim == 2:
        return count, count - euler
    cavities = pieces(background, "full" if connectivity == "face" else "face")[1] - 1
    return count, count + cavities - euler, cavities


def pieces(mask: np.ndarray, connectivity: Connectivity) -> tuple[np.ndarray, int]:
    """The connected components numbered from 1, and how many there are."""
    neighbours: Any = 2 * mask.ndim if connectivity == "face" else 3**mask.ndim - 1
    return cc3d.connected_components(mask, connectivity=neighbours, return_N=True)


def _euler(mask: np.ndarray) -> int:
    """Vertices - edges + squares - cubes of the complex whose vertices are the voxels."""
    total = 0
    for dimension in range(mask.ndim + 1):
        for axes in combinations(range(mask.ndim), dimension):
            cells = mask
            for axis in axes:
                cells = np.moveaxis(cells, axis, 0)
                cells = np.moveaxis(cells[1:] & cells[:-1], 0, axis)
            total += (-1) ** dimension * int(np.count_nonzero(cells))
    return total
