"""Terms that judge each neighbourhood by its weakest voxel, since one wrong voxel is enough for a hole or a speck.

The voxel is found without gradients. One integer holds its score above its index, so a dilation finds it.
"""

import torch
from torch import Tensor

from nnunet_topo.experiment.record import Windowed
from nnunet_topo.losses import stock
from nnunet_topo.losses.batch import Batch
from nnunet_topo.losses.morphology import count_along, dilate, spatial_axes

_LARGEST_KEY = 2**63 - 1
_INDEX_BITS = 31


def _keys(score: Tensor, preferred: Tensor | int = 0) -> Tensor:
    """`score` is fp32 and not negative, so its bits sort as it does. Ties go to `preferred` voxels."""
    index = torch.arange(score[0, 0].numel(), device=score.device).view(score.shape[2:])
    bits = score.detach().view(torch.int32) & 0x7FFFFFFF  # a NaN can carry a sign
    return (bits.long() * 2 + preferred) << _INDEX_BITS | index


def _at(x: Tensor, keys: Tensor) -> Tensor:
    return x.flatten(2).gather(2, (keys & 2**_INDEX_BITS - 1).flatten(2)).view_as(x)


def worst_logits(batch: Batch) -> Tensor:
    """Each logit replaced by the worst one among its neighbours on the same side of the label."""
    wrongness = batch.logits.detach() * (1 - 2 * batch.one_hot.float())
    worst = keys = _keys(wrongness.clamp(-500, 500) + 501)
    for side in (batch.one_hot, batch.known - batch.one_hot):
        worst = torch.maximum(worst, dilate(keys * side) * side)
    return _at(batch.logits, worst)


def worst_neighbour(batch: Batch) -> Tensor:
    """Dice plus cross-entropy on the worst logits: same-class neighbour penalisation (SCNP, arXiv:2603.18671)."""
    penalised = batch.with_logits(worst_logits(batch))
    return stock.dice(penalised) + stock.cross_entropy(penalised)


def crossing(batch: Batch, options: Windowed) -> Tensor:
    """One minus the recall of the label's ridge, by the best voxel across the structure and the worst along it.

    Taking the best across forgives a shift of one voxel, so the network need not thicken a sheet to close it.
    """
    keys = _keys(batch.p, batch.inside)
    best, most_outside = keys, torch.zeros_like(batch.outside)
    for axis in spatial_axes(keys):  # the axis with the most background nearby is the nearest to the normal
        outside = count_along(batch.outside, axis, reach=3)
        best = torch.where(outside > most_outside, dilate(keys, axes=[axis]), best)
        most_outside = torch.maximum(outside, most_outside)
    worst = _LARGEST_KEY - dilate((_LARGEST_KEY - best) * batch.ridge, options.window)
    ridge = batch.ridge.float()
    hit, total = batch.pooled(_at(batch.p, worst * batch.ridge) * ridge, ridge)
    return ((total - hit) / total.clamp_min(1)).mean()


def stray(batch: Batch, options: Windowed) -> Tensor:
    """The highest probability round each voxel that does not touch the label, for each foreground voxel."""
    apart = batch.known * (1 - dilate(batch.inside))
    worst = dilate(_keys(batch.p) * apart, options.window)
    return batch.for_each_foreground_voxel(_at(batch.p, worst) * apart)
