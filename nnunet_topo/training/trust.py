"""Which voxels of a training patch our terms may believe.

nnU-Net turns padding into background, and interpolation tears holes into labels one voxel thick.
A topological term would enforce both. So the thin voxels travel through the stock transforms as a
smooth map, and wherever one of them arrives under another label, the voxel is not trusted.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import blosc2
import numpy as np
import torch
from batchgeneratorsv2.transforms.utils.compose import ComposeTransforms
from batchgeneratorsv2.transforms.utils.remove_label import RemoveLabelTansform
from torch import Tensor
from torch.nn import functional

from nnunet_topo.files import written_aside
from nnunet_topo.planning.dataset import Preprocessed, was_resampled

_CARRIED = "regression_target"  # the stock transforms move and interpolate this key like the image


def thin_voxels(label: Tensor) -> Tensor:
    """Two maps: 1 where the label differs from both neighbours along some axis, and the label there."""
    thin = torch.zeros_like(label, dtype=torch.bool)
    for axis in range(label.ndim):
        line = label.movedim(axis, 0)
        differs = line[1:] != line[:-1]
        thin.movedim(axis, 0)[1:-1] |= differs[1:] & differs[:-1]
    indicator = thin.float()
    return torch.stack([indicator, indicator * label])


def _is_lost(interpolated_thin: Tensor, label: Tensor) -> Tensor:
    return (interpolated_thin[1] - interpolated_thin[0] * label).abs() > 1e-3


def with_trust(transforms: ComposeTransforms, is_cascaded: bool) -> ComposeTransforms:
    """Extend stock transforms so that the trust mask follows the deep-supervision targets in their list."""
    steps = list(transforms.transforms)
    steps.insert(next(i for i, step in enumerate(steps) if isinstance(step, RemoveLabelTansform)), _Judge())
    return ComposeTransforms([_MarkThin(1 + is_cascaded), *steps, _Append()])


class _MarkThin:
    def __init__(self, stock_channels: int) -> None:
        self.stock_channels = stock_channels

    def __call__(self, **sample: Any) -> dict[str, Any]:
        segmentation = sample["segmentation"]
        thin = thin_voxels(segmentation[0])
        if len(segmentation) > self.stock_channels:  # channel 1 is what WithResamplingDamage added
            damaged = segmentation[1] > 0
            thin[0, damaged], thin[1, damaged] = 1, -2  # no voxel has this label, so it always counts as lost
            sample["segmentation"] = torch.cat([segmentation[:1], segmentation[2:]])
        return {**sample, _CARRIED: thin}


class _Judge:
    def __call__(self, **sample: Any) -> dict[str, Any]:
        label = sample["segmentation"][0]
        sample["trusted"] = ((label >= 0) & ~_is_lost(sample.pop(_CARRIED), label))[None]
        return sample


class _Append:
    def __call__(self, **sample: Any) -> dict[str, Any]:
        return {**sample, "segmentation": [*sample["segmentation"], sample["trusted"]]}


class WithResamplingDamage:
    """nnU-Net's dataset, with a second label channel for cases whose thin voxels preprocessing lost.

    A case is compared with its original when it is first drawn, and the result is cached.
    """

    def __init__(self, cases: Any, data: Preprocessed) -> None:
        self.cases = cases
        self.identifiers = cases.identifiers
        self.data = data
        self._uncached: dict[str, np.ndarray | None] = {}

    def load_case(self, name: str) -> tuple[Any, ...]:
        image, segmentation, previous, properties = self.cases.load_case(name)
        if was_resampled(segmentation, properties):
            path = self.data.cache / f"{name}.damage"
            if not path.exists() and name not in self._uncached:
                self._compare(name, path, torch.from_numpy(segmentation[:])[0], properties)
            if path.exists():
                marked = blosc2.open(str(path), mode="r", dparams={"nthreads": 1}) if path.stat().st_size else None
            else:
                marked = self._uncached[name]
            segmentation = segmentation if marked is None else marked
        return image, segmentation, previous, properties

    def _compare(self, name: str, path: Path, label: Tensor, properties: dict[str, Any]) -> None:
        original = torch.from_numpy(self.data.label_before_resampling(name, properties))
        is_2d = len(self.data.configuration["patch_size"]) == 2
        thin = torch.stack([thin_voxels(plane) for plane in original], 1) if is_2d else thin_voxels(original)
        lost = _is_lost(functional.interpolate(thin[None], label.shape, mode="area")[0], label.clamp_min(0))
        marked = None
        if lost.any():
            marked = blosc2.asarray(torch.stack([label, lost.to(label.dtype)]).numpy(), cparams={"nthreads": 1})
        self._uncached[name] = marked
        with suppress(OSError):  # read-only data: each worker keeps its own compressed copy
            with written_aside(path) as aside:
                aside.write_bytes(b"" if marked is None else marked.to_cframe())
            del self._uncached[name]
