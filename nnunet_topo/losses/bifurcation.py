"""Four things that a sheet may not do, each as an emphasis map measured against the label.

All look along every axis, since sheets may lie any way in a patch.
"""

import torch
from torch import Tensor

from nnunet_topo.experiment.record import Bifurcation
from nnunet_topo.losses.batch import Batch
from nnunet_topo.losses.emphasis import rim
from nnunet_topo.losses.morphology import close, erode_along, pad, pairs, run_maximum, spatial_axes

CONSTRAINT_WEIGHTS = {"jumps": 2.0, "ends": 1.5, "segments": 1.0, "separation": 0.5}

_FREE_JUMP = round(0.15 * 255)
_REACH = 15  # the thickest sheet and the widest gap that are looked across


def constraints(batch: Batch, options: Bifurcation) -> dict[str, Tensor]:
    predicted = batch.p_byte >> 7
    axes = spatial_axes(predicted)
    along = {
        "jumps": [_jumps(batch, axis) for axis in axes],
        "ends": [_ends(batch, axis) for axis in axes],
        "segments": [_segments(batch, predicted, axis, options.max_segments_per_line) for axis in axes],
        "separation": [_separation(batch, predicted, axis, options.min_separation) for axis in axes],
    }
    # A defect may show along one axis only, so the worst axis counts. One extra segment marks a whole
    # line, which without its divisor would outweigh the other three constraints about eightfold.
    scale = {"jumps": 255, "ends": 255, "segments": 8, "separation": 1}
    return {name: torch.stack(maps).amax(0).float() / scale[name] for name, maps in along.items()}


def _change(x: Tensor, known: Tensor, axis: int) -> Tensor:
    """|difference| between neighbours that are both known."""
    lower, upper = pairs(x, axis)
    return (torch.maximum(lower, upper) - torch.minimum(lower, upper)) * torch.minimum(*pairs(known, axis))


def _jumps(batch: Batch, axis: int) -> Tensor:
    """Steps of more than 0.15 from slice to slice, where the label has none."""
    excess = _change(batch.p_byte, batch.known, axis).clamp_min(_FREE_JUMP) - _FREE_JUMP
    excess = excess * (1 - _change(batch.inside, batch.known, axis))
    return torch.maximum(pad(excess, axis, 0, 1), pad(excess, axis, 1, 0))


def _ends(batch: Batch, axis: int) -> Tensor:
    """Cross-sections of the label that the prediction lacks, next to one that it has."""
    across = close(batch.outside, _REACH + 1, [axis]) - batch.outside
    crossed = run_maximum(batch.p_byte, batch.inside, axis, _REACH)
    return rim(crossed, batch.inside * across)


def _segments(batch: Batch, predicted: Tensor, axis: int, limit: int) -> Tensor:
    """Wrong voxels on lines with more segments than the label has: 1, or 2 if there are also more than `limit`."""
    edges, label_edges = (
        _change(mask, batch.known, axis).sum(axis, keepdim=True, dtype=torch.int16)
        for mask in (predicted, batch.inside)
    )
    extra = (edges >= label_edges + 2).to(torch.uint8)
    return (predicted ^ batch.inside) * (extra + extra * (edges > 2 * limit))


def _separation(batch: Batch, predicted: Tensor, axis: int, least: int) -> Tensor:
    """Predicted voxels in a gap of the label where fewer than `least` voxels in a row stay free."""
    gap = (close(batch.inside, _REACH + 1, [axis]) - batch.inside) * batch.known
    wide_enough = run_maximum(erode_along(gap * (1 - predicted), axis, least), gap, axis, _REACH)
    return gap * predicted * (1 - wide_enough)
