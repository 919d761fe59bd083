"""Betti matching of two binary images (Stucki et al., ICML 2023), as the Vesuvius competition's scorer counts it.

A feature of the prediction and one of the label match when they become the same feature of their union, and
ties go by raster order. So the result can change when both images are flipped or transposed.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nnunet_topo.errors import InputError
from nnunet_topo.topology.betti import Connectivity
from nnunet_topo.topology.dimensions import Features, match_cavities, match_pieces, match_tunnels
from nnunet_topo.topology.run_complex import RunComplex

MAX_VOXELS = 2**30
"""Edges are numbered in 32 bits."""


@dataclass(frozen=True)
class Unmatched:
    """A feature without a partner: `false` if the prediction has it, `missed` if the label has."""

    kind: Literal["false", "missed"]
    dimension: int
    voxel: tuple[int, ...]


@dataclass(frozen=True)
class Matching:
    """Counts by dimension: pieces, loops or tunnels, and in 3D cavities."""

    matched: tuple[int, ...]
    predicted: tuple[int, ...]
    labelled: tuple[int, ...]
    unmatched: tuple[Unmatched, ...] | None = None

    @property
    def false(self) -> tuple[int, ...]:
        return tuple(count - matched for count, matched in zip(self.predicted, self.matched))

    @property
    def missed(self) -> tuple[int, ...]:
        return tuple(count - matched for count, matched in zip(self.labelled, self.matched))

    @property
    def error(self) -> int:
        """The Betti matching error."""
        return sum(self.false) + sum(self.missed)


def check_pair(prediction: np.ndarray, label: np.ndarray, dimensions: tuple[int, ...] = (2, 3)) -> None:
    if prediction.shape != label.shape:
        raise InputError(f"The shapes differ: the prediction is {prediction.shape}, the label is {label.shape}.")
    if label.ndim not in dimensions or not label.size:
        raise InputError(
            f"Expected a {' or '.join(f'{n}D' for n in dimensions)} image, but the shape is {label.shape}."
        )
    if label.size > MAX_VOXELS:
        raise InputError(f"The shape {label.shape} is past the limit of {MAX_VOXELS:,} voxels. Score it in blocks.")


def betti_matching(
    prediction: np.ndarray, label: np.ndarray, connectivity: Connectivity = "full", *, locate: bool = False
) -> Matching:
    """Match the features of two 2D or 3D masks, whose foreground is whatever is not 0.

    Args:
        connectivity: Under `face`, homology is reduced, as in the competition: one piece goes uncounted.
        locate: Also find a voxel for each unmatched feature.
    """
    prediction, label = np.asarray(prediction, dtype=bool), np.asarray(label, dtype=bool)
    check_pair(prediction, label)
    if connectivity not in ("full", "face"):
        raise InputError(f"connectivity must be 'full' or 'face', not {connectivity!r}.")
    if connectivity == "face":
        features, margin = _match_face_connected(prediction, label, locate), 0
    else:  # by Alexander duality, the face-connected background has the same features in reversed dimensions
        backgrounds = (np.pad(~mask, 1, constant_values=True) for mask in (prediction, label))
        features, margin = _match_face_connected(next(backgrounds), next(backgrounds), locate)[::-1], 1
    last = np.array(label.shape) - 1
    unmatched = tuple(
        Unmatched(kind, dimension, tuple(np.clip(voxel - margin, 0, last).tolist()))
        for dimension, each in enumerate(features)
        for kind, voxels in zip(_KINDS, each.unmatched)
        for voxel in voxels
    )
    matched, predicted, labelled = zip(*((each.matched, *each.counts) for each in features))
    return Matching(matched, predicted, labelled, unmatched if locate else None)


_KINDS: tuple[Literal["false", "missed"], ...] = ("false", "missed")


def _match_face_connected(prediction: np.ndarray, label: np.ndarray, locate: bool) -> list[Features]:
    masks = (prediction, label)
    parts, union = [RunComplex(mask) for mask in masks], RunComplex(prediction | label)
    features = [match_pieces(parts, union, locate)]
    if label.ndim == 3:
        features.append(match_tunnels(parts, union, masks, locate))
        counts = [part.cavities for part in parts]
        if not (all(counts) or (locate and any(counts))):
            return [*features, Features(0, counts)]
    del parts, union
    return [*features, match_cavities(masks, locate)]
