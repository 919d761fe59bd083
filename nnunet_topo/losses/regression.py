"""Terms for the distance head."""

import torch
from torch import Tensor

from nnunet_topo.losses.batch import OUTSIDE_LIMIT, Batch
from nnunet_topo.losses.morphology import pairs, spatial_axes

_INSIDE_CLIP = 4


def signed_distance(batch: Batch) -> Tensor:
    """The target: -1 from 4 voxels inside the label, +1 from 10 voxels outside it."""
    return batch.clearance / OUTSIDE_LIMIT - (batch.depth / _INSIDE_CLIP).clamp_max(1)


def distance(batch: Batch, error: Tensor) -> Tensor:
    """The mean square of `error`, which is the predicted minus the true signed distance."""
    return batch.mean(error.square() * batch.valid)


def distance_gradient(batch: Batch, error: Tensor) -> Tensor:
    """The mean squared error of the finite differences, added over the axes and scaled by the inside clip."""
    squares = [
        batch.mean(torch.sub(*pairs(error, axis)).square() * torch.mul(*pairs(batch.valid, axis)))
        for axis in spatial_axes(error)
    ]
    return _INSIDE_CLIP * torch.stack(squares).sum()
