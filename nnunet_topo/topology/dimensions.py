"""Betti matching of face-connected masks, one dimension at a time. Pairs are (prediction, label)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnunet_topo.topology.locating import component_voxels, voxels_on_loops, voxels_that_fill
from nnunet_topo.topology.run_complex import RunComplex
from nnunet_topo.topology.runs import Grid, containing


@dataclass(frozen=True)
class Features:
    matched: int
    counts: Sequence[int]
    unmatched: Sequence[np.ndarray] = ()
    """If asked for: for each mask, a voxel of each feature without a partner."""


def match_pieces(parts: Sequence[RunComplex], union: RunComplex, locate: bool) -> Features:
    """Each mask's features are the union's pieces that it meets, but for the one that the sweep reaches first."""
    grid, start = union.grid, union.runs[:, 0]
    # A voxel is first reached by the edge from its lower neighbour along the first axis that has one.
    time = np.select(
        [start >= grid.plane, start >= grid.row], [3 * (start - grid.plane), 3 * (start - grid.row) + 1], 3 * start - 1
    )
    reached = np.full(union.component.max(initial=-1) + 1, np.iinfo(np.int64).max)
    np.minimum.at(reached, union.component, time)
    homes = []
    for part in parts:
        home = np.empty(part.component.max(initial=-1) + 1, np.int32)
        home[part.component] = union.component[containing(union.runs, part.runs, 0)]
        homes.append(home)
    shared = np.intersect1d(homes[0], homes[1])
    matched = len(np.setdiff1d(shared, [home[reached[home].argmin()] for home in homes if len(home)]))
    counts = [max(len(home) - 1, 0) for home in homes]
    if not locate:
        return Features(matched, counts)

    unmatched = []
    for part, home, count in zip(parts, homes, counts):
        # The largest piece in each shared piece of the union has the partner; of the rest, the smallest are named.
        by_size = np.argsort(-np.bincount(part.component, np.diff(part.runs)[:, 0]), kind="stable")
        occupied, largest = np.unique(home[by_size], return_index=True)
        alone = np.delete(by_size, largest[np.isin(occupied, shared)])[::-1][: count - matched]
        unmatched.append(component_voxels(grid, part.runs, part.component)[alone])
    return Features(matched, counts, unmatched)


def match_tunnels(
    parts: Sequence[RunComplex], union: RunComplex, masks: Sequence[np.ndarray], locate: bool
) -> Features:
    """Two tunnels match if they stand for the same tunnel of the union."""
    counts = [len(part.tunnels) for part in parts]
    if not (all(counts) or (locate and any(counts))):
        return Features(0, counts)
    images = [part.tunnels_in(union) for part in parts]
    shared = np.setdiff1d(np.intersect1d(images[0], images[1]), [-1])
    if not locate:
        return Features(len(shared), counts)
    unmatched = []
    for part, image, mask, other in zip(parts, images, masks, masks[::-1]):
        voxels = voxels_on_loops(part, part.tunnels[(image >= 0) & ~np.isin(image, shared)], other)
        unmatched.append(np.concatenate([voxels, voxels_that_fill(mask, other)]) if (image < 0).any() else voxels)
    return Features(len(shared), counts, unmatched)


def match_cavities(masks: Sequence[np.ndarray], locate: bool) -> Features:
    """Enclosed background: cavities in 3D, the insides of loops in 2D. Each is named by its last run outside both."""
    grid = Grid(masks[0].shape)
    outside_both = grid.runs(~(masks[0] | masks[1]))
    names, voxels = [], []
    for mask in masks:
        runs = grid.runs(~mask)
        component = grid.components(runs)
        last = np.full(component.max(initial=-1) + 1, -1)
        np.maximum.at(last, component[containing(runs, outside_both, 0)], np.arange(len(outside_both)))
        enclosed = np.ones(len(last), bool)
        enclosed[component[grid.touch_border(runs)]] = False
        names.append(last[enclosed])
        if locate:
            voxels.append(component_voxels(grid, runs, component)[enclosed])
    shared = np.setdiff1d(np.intersect1d(names[0], names[1]), [-1])
    unmatched = [where[~np.isin(each, shared)] for where, each in zip(voxels, names)]
    return Features(len(shared), [len(each) for each in names], unmatched)
