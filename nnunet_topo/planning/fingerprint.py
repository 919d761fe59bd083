"""The label fingerprint: what a seeded sample of a dataset's labels looks like to the network."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from nnunetv2.configuration import ANISO_THRESHOLD
from pydantic import BaseModel

from nnunet_topo.files import read_json, write_json
from nnunet_topo.planning import geometry
from nnunet_topo.planning.damage import Damage, augmented, damage, subsampled
from nnunet_topo.planning.dataset import Preprocessed, was_resampled

_METHOD = 3  # raise this when a measure changes, so that cached results are not used
_CROPS = 24
_CROPS_FROM_ORIGINALS = 6  # each of these reads a whole label file
_SIDE = {2: 512, 3: 64}
_AUGMENTED_SIDE = {2: 256, 3: 40}


class Fingerprint(BaseModel):
    """Lengths are in preprocessed voxels, and axes in preprocessed order."""

    cases: int
    crops: int
    foreground_share: float
    thickness: float | None
    gap: float | None
    extent: float | None
    normal_share: list[float]
    thin_axis: int | None
    tiny_share: float
    resampling: Damage
    augmentation: Damage
    supervision: dict[str, Damage]


def fingerprint(data: Preprocessed) -> Fingerprint:
    """Measure all training cases' labels by sampling, or return the cached result."""
    strides = data.configuration["architecture"]["arch_kwargs"]["strides"]
    depends_on = [_METHOD, strides, data.configuration["patch_size"], data.dataset_json["labels"]]
    path = data.cache / f"fingerprint_{hashlib.sha256(json.dumps(depends_on).encode()).hexdigest()[:12]}.json"
    if path.is_file():
        return Fingerprint.model_validate(read_json(path))
    result = _measure(data, np.cumprod(strides, axis=0)[1:-2].tolist())
    with suppress(OSError):  # preprocessed data is often shared read-only
        write_json(path, result.model_dump())
    return result


def measurable(data: Preprocessed) -> Preprocessed:
    """`data` if it was preprocessed, or else a configuration that was and has as many dimensions or more.

    All configurations share one axis order, and most have about one spacing.
    """
    others = (Preprocessed(data.plans, name, data.dataset_json) for name in data.plans["configurations"])
    ndim = len(data.configuration["patch_size"])
    usable = (each for each in (data, *others) if len(each.configuration["patch_size"]) >= ndim and each.is_on_disk)
    return next(usable, data)


def _measure(data: Preprocessed, scales: list[list[int]]) -> Fingerprint:
    rng = np.random.default_rng(0)
    patch = data.configuration["patch_size"]
    cases = data.cases()
    names = np.resize(rng.permutation(sorted(cases.identifiers)), _CROPS).tolist()
    crops, shares = [], []
    for name in names:
        _, segmentation, _, properties = cases.load_case(name)
        anywhere = _crop(segmentation, [rng.integers(n) for n in segmentation.shape[1:]], len(patch))
        known = _known(data, anywhere)
        shares.append((np.count_nonzero((anywhere > 0) & known), np.count_nonzero(known)))
        for values, centre in _on_a_class(data, properties, rng):
            labels = _crop(segmentation, centre, len(patch))
            crops.append((np.isin(labels, values), _known(data, labels)))

    energy = sum((geometry.normal_energy(*crop) for crop in crops), np.zeros(len(patch)))
    normal_share = energy / max(energy.sum(), 1e-12)
    tiny, features = sum((np.array(geometry.tiny_features(*crop)) for crop in crops), np.zeros(2))
    foreground, known_voxels = np.sum(shares, axis=0)
    masks = [mask for mask, _ in crops]
    small = [mask[_box(mask.shape, np.array(mask.shape) // 2, _AUGMENTED_SIDE[mask.ndim])] for mask in masks]
    in_plane = max(patch) / patch[0] > ANISO_THRESHOLD
    return Fingerprint(
        cases=len(cases.identifiers),
        crops=len(crops),
        foreground_share=foreground / max(known_voxels, 1),
        thickness=geometry.typical_width(np.concatenate([[], *(geometry.widths(m, k) for m, k in crops)])),
        extent=geometry.typical_extent(crops),
        gap=geometry.typical_width(np.concatenate([[], *(geometry.widths(~m, k) for m, k in crops)])),
        normal_share=normal_share.tolist(),
        thin_axis=_thin_axis(normal_share),
        tiny_share=tiny / max(features, 1),
        resampling=damage(_resampled(data, names[:_CROPS_FROM_ORIGINALS], rng)),
        augmentation=damage((mask, augmented(mask, in_plane, rng)) for mask in small),
        supervision={"×".join(map(str, s)): damage((mask, subsampled(mask, s)) for mask in masks) for s in scales},
    )


def _thin_axis(normal_share: np.ndarray) -> int | None:
    """The axis that holds half of the normals and half as many again as the next. 2D has none."""
    second, first = np.sort(normal_share)[-2:]
    return int(normal_share.argmax()) if len(normal_share) == 3 and first >= max(0.5, 1.5 * second) else None


def _known(data: Preprocessed, labels: np.ndarray) -> np.ndarray:
    return labels != data.labels.ignore_label if data.labels.has_ignore_label else np.ones(labels.shape, bool)


def _on_a_class(data: Preprocessed, properties: dict[str, Any], rng: np.random.Generator) -> list[tuple[Any, Any]]:
    """One class or region of the case and a voxel of it, from those that preprocessing listed. Empty if it has none."""
    locations = properties["class_locations"]
    wanted = data.labels.foreground_regions if data.labels.has_regions else data.labels.foreground_labels
    keys = [tuple(key) if isinstance(key, list) else key for key in wanted]
    present = [key for key in keys if len(locations.get(key, ()))]
    if not present:
        return []
    key = present[rng.integers(len(present))]
    return [(key, rng.choice(locations[key])[1:])]


def _box(shape: tuple[int, ...], centre: Any, side: int) -> tuple[slice, ...]:
    starts = (max(0, min(int(c) - side // 2, n - side)) for c, n in zip(centre, shape))
    return tuple(slice(start, min(start + side, n)) for start, n in zip(starts, shape))


def _crop(segmentation: Any, centre: Any, ndim: int) -> np.ndarray:
    """Read only the crop. `segmentation` is (1, z, y, x) even in 2D."""
    box = _box(segmentation.shape[1:], centre, _SIDE[ndim])
    if ndim == 2:
        return segmentation[(slice(0, 1), slice(int(centre[0]), int(centre[0]) + 1), *box[1:])][0, 0]
    return segmentation[(slice(0, 1), *box)][0]


def _resampled(
    data: Preprocessed, names: list[str], rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Crops of labels as drawn, before and after the configuration's own resampling."""
    configuration = data.manager.get_configuration(data.name)
    ndim = len(configuration.patch_size)
    cases = data.cases()
    for name in names:
        _, segmentation, _, properties = cases.load_case(name)
        if not was_resampled(segmentation, properties):
            continue
        original = data.label_before_resampling(name, properties)
        zoom = np.divide(segmentation.shape[1:], original.shape)
        spacing = np.array(properties["spacing"])[data.manager.transpose_forward]
        for values, centre in _on_a_class(data, properties, rng):
            before = np.isin(_crop(original[None], centre / zoom, ndim), values)
            block = before.reshape(1, -1, *before.shape[-2:]).astype(np.int8)
            shape = np.maximum(np.round(block.shape[1:] * zoom), 1).astype(int)
            after = configuration.resampling_fn_seg(block, shape, spacing, spacing / zoom)[0] > 0
            yield before, after[0] if ndim == 2 else after
