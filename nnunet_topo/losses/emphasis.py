"""Maps that say where a wrong voxel changes the topology, and the loss that a map gives.

A map has no gradient. It only scales the cross-entropy, whose gradient always points at the label.
"""

import torch
from torch import Tensor

from nnunet_topo.experiment.record import Topology
from nnunet_topo.losses.batch import Batch
from nnunet_topo.losses.morphology import close, dilate, spatial_axes


def emphasised(batch: Batch, emphasis: Tensor) -> Tensor:
    """The cross-entropy under `emphasis`, for each foreground voxel of the batch."""
    return batch.for_each_foreground_voxel(emphasis * batch.cross_entropy)


def _filled(x: Tensor, options: Topology) -> Tensor:
    """close(x) - x, averaged over the elements, on the scale of `x`."""
    axes = spatial_axes(x)
    shapes = [list(axes)] if options.element == "isotropic" else [[axis] for axis in axes]
    total = torch.zeros_like(x, dtype=torch.int16)
    for size in options.sizes:
        for shape in shapes:
            total += close(x, size, shape) - x
    return total.float() / (len(options.sizes) * len(shapes))


def topology(batch: Batch, options: Topology) -> Tensor:
    """Small holes and specks of the prediction, and its errors on thin parts and in narrow gaps of the label."""
    # Opening x is closing its complement. Unknown voxels are 0 in both, so they make neither a hole nor a speck.
    holes = _filled(batch.p_byte, options)
    specks = _filled((255 - batch.p_byte) * batch.known, options)
    thin = _filled(batch.outside, options)
    gaps = _filled(batch.inside, options)
    p = batch.p.detach()
    on_label = holes / 255 + thin * (1 - p)
    off_label = specks / 255 + gaps * p
    return (0.75 * batch.y * on_label + 0.25 * (batch.valid - batch.y) * off_label) / 2


def rim(present: Tensor, inside: Tensor) -> Tensor:
    """How far each voxel of the label lies below its best neighbour on the label, in bytes."""
    present = present * inside
    return (dilate(present) - present) * inside


def connectivity(batch: Batch) -> Tensor:
    """Voxels that the label joins to a neighbour and the prediction parts from it."""
    return rim(batch.p_byte, batch.inside).float() / 255
