"""The `architecture` entry of a configuration, and the patch that fits it."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

from nnunet_topo.experiment.record import Network
from nnunet_topo.planning.dataset import Json

_DEFAULT_WIDTHS = [32, 64, 128, 256]
_PLAIN_UNET = "dynamic_network_architectures.architectures.unet.PlainConvUNet"
_DUAL_HEAD = "nnunet_topo.networks.dual_head.DualHeadUNet"
_PER_STAGE = ("n_conv_per_stage", "n_blocks_per_stage")


def rewritten_architecture(planned: Json, network: Network, thin_axis: int | None, structures: int) -> Json:
    """Apply an experiment's `network` section. `structures` counts the foreground classes or regions."""
    result = deepcopy(planned)
    if network.architecture == "planned" and network.widths is None:
        return result
    kwargs = result["arch_kwargs"]
    widths = network.widths or _DEFAULT_WIDTHS
    stages, ndim = len(widths), len(kwargs["strides"][0])
    kernels = _resized(kwargs["kernel_sizes"], stages, [3] * ndim)
    kwargs.update(n_stages=stages, features_per_stage=list(widths), kernel_sizes=kernels)

    if network.architecture == "planned":
        kwargs["strides"] = _resized(kwargs["strides"], stages, [2] * ndim)
        for key, length in (*((key, stages) for key in _PER_STAGE), ("n_conv_per_stage_decoder", stages - 1)):
            if isinstance(kwargs.get(key), list):
                kwargs[key] = _resized(kwargs[key], length, kwargs[key][-1])
        return result

    # nnU-Net gives a coarsely sampled axis a kernel of 1 until the others catch up; it is not pooled before then.
    strides = [[1] * ndim] + [[2 if size > 1 else 1 for size in kernel] for kernel in kernels[:-1]]
    for key in (*_PER_STAGE, "distance_channels"):
        kwargs.pop(key, None)
    if network.architecture == "reference_unet":
        result["network_class_name"] = _PLAIN_UNET
        kwargs.update(strides=strides, n_conv_per_stage=[2] * stages, n_conv_per_stage_decoder=[2] * (stages - 1))
        return result
    if thin_axis is not None:
        strides[1][thin_axis] = 1
    result["network_class_name"] = _DUAL_HEAD
    kwargs.update(
        strides=strides,
        n_blocks_per_stage=[1] + [2] * (stages - 1),
        n_conv_per_stage_decoder=[1] * (stages - 1),
        distance_channels=structures,
    )
    return result


def _resized(items: Sequence[Any], length: int, filler: Any) -> list[Any]:
    return [*items, *(deepcopy(filler) for _ in range(length))][:length]


def activations(architecture: Json, patch: Sequence[int], outputs: int) -> int:
    """The voxels of all feature maps for one sample, by which nnU-Net's planner estimates memory."""
    with torch.device("meta"):
        network = get_network_from_plans(
            architecture["network_class_name"],
            architecture["arch_kwargs"],
            architecture["_kw_requires_import"],
            input_channels=1,
            output_channels=outputs,
            allow_init=False,
        )
    return int(network.compute_conv_feature_map_size(list(patch)))


def fitted_patch(wanted: Sequence[int], architecture: Json, outputs: int, budget: int | None) -> list[int]:
    """The patch nearest to `wanted` that the strides divide, shrunk evenly until it is within `budget`."""
    divisor = np.prod(architecture["arch_kwargs"]["strides"], axis=0)
    cells = np.maximum(np.floor(wanted / divisor + 0.5), 1).astype(int)
    if budget is not None:
        per_cell = activations(architecture, divisor.tolist(), outputs)
        while per_cell * cells.prod() > budget and cells.max() > 1:
            cells[np.argmax(np.where(cells > 1, cells * divisor / wanted, 0))] -= 1
    if cells.max() == 1:  # instance norm needs more than one voxel at the bottleneck
        cells[np.argmax(wanted / divisor)] = 2
    return (cells * divisor).tolist()
