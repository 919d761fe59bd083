"""The score of the Kaggle competition "Vesuvius Challenge - Surface Detection"."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import numpy as np

from nnunet_topo.cores import usable_cores
from nnunet_topo.metrics.information import variation_of_information
from nnunet_topo.metrics.surface import surface_dice
from nnunet_topo.topology.matching import betti_matching, check_pair

_DIMENSION_WEIGHTS = (0.34, 0.33, 0.33)


@dataclass(frozen=True)
class CompetitionScore:
    """Tuples are by dimension: pieces, tunnels, cavities. `topo_f1` is None where neither mask has a feature."""

    score: float
    topo_score: float
    surface_dice: float
    voi_score: float
    voi_split: float
    voi_merge: float
    topo_f1: tuple[float | None, ...]
    matched: tuple[int, ...]
    pred_count: tuple[int, ...]
    label_count: tuple[int, ...]


def competition_score(
    prediction: np.ndarray, label: np.ndarray, ignore_label: int | None = 2, *, threads: int | None = None
) -> CompetitionScore:
    """0.30 × topology + 0.35 × surface Dice + 0.35 × VOI score, for two 3D arrays of one shape, in voxels.

    Foreground is whatever is neither 0 nor NaN. Where the label is `ignore_label`, both count as background.
    `threads` defaults to the usable cores, four at most; each holds a part of the work in memory.
    """
    prediction, label = np.asarray(prediction), np.asarray(label)
    check_pair(prediction, label, dimensions=(3,))
    known = True if ignore_label is None else label != ignore_label
    prediction, label = (_foreground(x, known) for x in (prediction, label))
    del known
    halves = [[half for half in (slice((n + 1) // 2), slice((n + 1) // 2, n)) if range(n)[half]] for n in label.shape]
    with ThreadPoolExecutor(threads or min(usable_cores(), 4)) as pool:
        surface = pool.submit(surface_dice, prediction, label)
        information = pool.submit(variation_of_information, prediction, label)
        tiles = list(pool.map(lambda tile: betti_matching(prediction[tile], label[tile], "face"), product(*halves)))
    matched, predicted, labelled = map(
        tuple, np.sum([(tile.matched, tile.predicted, tile.labelled) for tile in tiles], axis=0).tolist()
    )
    f1 = tuple(
        2 * m / (p + g) if g else 0.5 / (p + 0.5) if p else None for m, p, g in zip(matched, predicted, labelled)
    )
    active = [(weight, value) for weight, value in zip(_DIMENSION_WEIGHTS, f1) if value is not None]
    topo = sum(weight * value for weight, value in active) / sum(weight for weight, _ in active) if active else 1.0
    split, merge = information.result()
    voi = 1 / (1 + 0.3 * (split + merge))
    score = min(0.35 * surface.result() + 0.35 * voi + 0.30 * topo, 1.0)
    return CompetitionScore(score, topo, surface.result(), voi, split, merge, f1, matched, predicted, labelled)


def _foreground(values: np.ndarray, known: np.ndarray | bool) -> np.ndarray:
    mask = np.not_equal(values, 0, order="C")
    if values.dtype.kind == "f":
        mask &= ~np.isnan(values)
    mask &= known
    return mask
