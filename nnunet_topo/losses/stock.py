"""nnU-Net's Dice and cross-entropy, and the worst-neighbour term that is built on them."""

import torch
from nnunetv2.training.loss.dice import MemoryEfficientSoftDiceLoss
from torch import Tensor

from nnunet_topo.losses.batch import Batch
from nnunet_topo.losses.morphology import dilate

_DICE = {
    (batch_dice, ddp): MemoryEfficientSoftDiceLoss(batch_dice=batch_dice, smooth=1e-5, ddp=ddp)
    for batch_dice in (False, True)
    for ddp in (False, True)
}


def dice(batch: Batch) -> Tensor:
    """nnU-Net's soft Dice, which is -1 when perfect."""
    return _DICE[batch.convention.batch_dice, batch.convention.ddp](batch.p, batch.y)


def cross_entropy(batch: Batch) -> Tensor:
    """nnU-Net's cross-entropy, without its wait for the GPU to count the ignored voxels."""
    mean = batch.mean(batch.cross_entropy)
    # With an ignore label, and only then, nnU-Net adds the regions up instead of averaging them.
    return mean if batch.convention.ignore_label is None else mean * batch.cross_entropy.shape[1]


def worst_neighbour(batch: Batch) -> Tensor:
    """Dice plus cross-entropy after each logit is replaced by the worst one among its neighbours of the same label.

    This is same-class neighbour penalisation (SCNP, arXiv:2603.18671).
    """
    logits = batch.logits
    wrongness = logits.detach() * (1 - 2 * batch.one_hot.float())
    # One integer holds the wrongness above the voxel's index, so that a dilation finds the worst voxel.
    index = torch.arange(logits[0, 0].numel(), device=logits.device).view(logits.shape[2:])
    keys = ((wrongness.nan_to_num().clamp(-500, 500) + 501) * 4096).long() << 32 | index
    worst = keys
    for side in (batch.one_hot.long(), (batch.known - batch.one_hot).long()):
        worst = torch.maximum(worst, dilate(keys * side) * side)
    replaced = logits.flatten(2).gather(2, (worst & 0xFFFFFFFF).flatten(2)).view_as(logits)
    penalised = batch.with_logits(replaced)
    return dice(penalised) + cross_entropy(penalised)
