"""Unmatched features as users think of them: named, with a small picture, and as a label map."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from nnunet_topo.datasets.cases import Pair
from nnunet_topo.datasets.mask_formats import ending_of
from nnunet_topo.datasets.masks import read_image
from nnunet_topo.errors import InputError
from nnunet_topo.topology import Unmatched

REACH = {2: 24, 3: 12}
MISSED, EXTRA, AGREED, IGNORED = 1, 2, 3, 4
_MARKERS = {"missed": 3, "false": 4}

# By kind, by what the feature is, and by whether the other mask is foreground at its voxel.
_NAMES = {
    ("false", "piece"): ("speck", "break"),
    ("missed", "piece"): ("missing piece", "bridge"),
    ("false", "loop"): ("bridge", "hole"),
    ("missed", "loop"): ("break", "filled hole"),
    ("false", "cavity"): ("cavity", "cavity"),
    ("missed", "cavity"): ("opened cavity", "filled cavity"),
}


@dataclass(frozen=True)
class Defect:
    feature: Unmatched
    name: str
    planes: np.ndarray | None
    """(planes, 2, side, side) bytes round the voxel: one of the four states or 0, and the image's grey."""


def describe(
    features: tuple[Unmatched, ...],
    prediction: np.ndarray,
    label: np.ndarray,
    known: np.ndarray | None,
    image: np.ndarray | None,
    pictures: int,
) -> list[Defect]:
    """Defects of every name get a picture before any name gets its second."""
    names = [
        _NAMES[each.kind, ("piece", "loop", "cavity")[each.dimension]][
            int((label if each.kind == "false" else prediction)[each.voxel])
        ]
        for each in features
    ]
    counters = {name: count() for name in names}
    turns = [next(counters[name]) for name in names]
    pictured = set(np.argsort(turns, kind="stable")[:pictures].tolist())
    return [
        Defect(each, name, _planes(each.voxel, prediction, label, known, image) if index in pictured else None)
        for index, (each, name) in enumerate(zip(features, names))
    ]


def _planes(
    voxel: tuple[int, ...],
    prediction: np.ndarray,
    label: np.ndarray,
    known: np.ndarray | None,
    image: np.ndarray | None,
) -> np.ndarray:
    reach = REACH[label.ndim]
    box = tuple(slice(max(at - reach, 0), at + reach + 1) for at in voxel)
    margins = [(max(reach - at, 0), max(at + reach + 1 - n, 0)) for at, n in zip(voxel, label.shape)]
    state = MISSED * label[box] + EXTRA * prediction[box]
    state = np.pad(state if known is None else np.where(known[box], state, IGNORED), margins, constant_values=IGNORED)
    grey = np.zeros(state.shape)
    if image is not None:
        crop = np.nan_to_num(image[box].astype(float))
        grey = np.pad(255 * (crop - crop.min()) / (np.ptp(crop) or 1), margins)
    both = np.stack([state, grey]).astype(np.uint8)
    return both[None] if label.ndim == 2 else np.stack([both.take(reach, axis) for axis in (1, 2, 3)])


def image_of(pair: Pair, images: Path, shape: tuple[int, ...]) -> np.ndarray:
    """`images` is the file, or a folder that holds CASE_0000 or CASE."""
    path: Path | None = images
    if images.is_dir():
        files = {file.name[: -len(ending)]: file for file in images.iterdir() if (ending := ending_of(file))}
        path = files.get(f"{pair.name}_0000") or files.get(pair.name)
    if path is None:
        raise InputError(f"{images} has no image {pair.name}_0000 or {pair.name}.")
    image = read_image(path)
    if image.shape != shape:
        raise InputError(f"The shapes differ: {path} is {image.shape}, {pair.label} is {shape}.")
    return image


def mark_errors(errors: np.ndarray, features: tuple[Unmatched, ...], prediction: np.ndarray, label: np.ndarray) -> None:
    """Draw wrong voxels, and over them a cube of side 3 at each feature."""
    np.maximum(errors, (label & ~prediction).view(np.uint8) + 2 * (prediction & ~label).view(np.uint8), out=errors)
    for each in features:
        errors[tuple(slice(max(at - 1, 0), at + 2) for at in each.voxel)] = _MARKERS[each.kind]
