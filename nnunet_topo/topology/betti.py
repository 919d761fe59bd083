"""Betti numbers from connected components and the Euler characteristic."""

from itertools import combinations
from typing import Literal

import cc3d
import numpy as np

Connectivity = Literal["full", "face"]
"""Of the foreground: `full` is 8 or 26 neighbours, `face` is 4 or 6. The background has the other."""


def betti_numbers(mask: np.ndarray, connectivity: Connectivity = "full") -> tuple[int, ...]:
    """Pieces and loops of a 2D mask; pieces, tunnels and cavities of a 3D one."""
    mask = np.asarray(mask, dtype=bool)
    face, full = 2 * mask.ndim, 3**mask.ndim - 1
    if connectivity == "face":
        pieces, euler = _count(mask, face), _euler(mask)
    else:
        pieces, euler = _count(mask, full), _euler(np.pad(~mask, 1, constant_values=True))
        # Alexander duality turns the padded complement's characteristic into the mask's.
        euler = 1 - euler if mask.ndim == 2 else euler - 1
    if mask.ndim == 2:
        return pieces, pieces - euler
    cavities = _count(np.pad(~mask, 1, constant_values=True), full if connectivity == "face" else face) - 1
    return pieces, pieces + cavities - euler, cavities


def _count(mask: np.ndarray, neighbours: int) -> int:
    return int(cc3d.connected_components(mask, connectivity=neighbours, return_N=True)[1])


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
