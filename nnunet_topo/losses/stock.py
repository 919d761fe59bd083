"""nnU-Net's Dice and cross-entropy."""

from nnunetv2.training.loss.dice import MemoryEfficientSoftDiceLoss
from torch import Tensor

from nnunet_topo.losses.batch import Batch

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
