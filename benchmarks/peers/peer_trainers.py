"""Three published losses, on the network, data and precision of the `stock` experiment. For one foreground class.

nnU-Net finds these trainers through `nnUNet_extTrainer`.
"""

import numpy as np
import torch
from monai.losses import SoftDiceclDiceLoss
from scipy import ndimage
from skimage.morphology import skeletonize
from torch import Tensor

from nnunet_topo.losses import stock, weakest
from nnunet_topo.losses.batch import Batch
from nnunet_topo.training.trainer import nnUNetTrainerTopo


class _Peer(nnUNetTrainerTopo):
    is_deeply_supervised = True

    def at_one_scale(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def _loss(self, output: list[Tensor], target: list[Tensor]) -> Tensor:
        scales = list(zip(output, target))[: -1 if self.is_deeply_supervised else 1]
        losses = [self.at_one_scale(Batch(x, *self._convention.encode(y, 2), self._convention)) for x, y in scales]
        weights = [0.5**level for level in range(len(losses))]
        return sum(weight * loss for weight, loss in zip(weights, losses)) / sum(weights)


class TrainerClDice(_Peer):
    """Shit et al., arXiv:2003.07311, with MONAI's defaults: three iterations, and half Dice."""

    share = 0.5

    def at_one_scale(self, batch: Batch) -> Tensor:
        p, y = torch.cat([batch.valid - batch.p, batch.p], 1), batch.one_hot.float()
        return SoftDiceclDiceLoss(alpha=self.share, include_background=False)(p, y)


class TrainerClDiceLight(TrainerClDice):
    share = 0.2


class TrainerClDiceMixed(TrainerClDice):
    def at_one_scale(self, batch: Batch) -> Tensor:
        return super().at_one_scale(batch) + stock.cross_entropy(batch)


class TrainerSkeletonRecall(_Peer):
    """Kirchhoff et al., arXiv:2404.03010, whose code supervises the finest output alone."""

    is_deeply_supervised = False
    weight = 1.0

    def at_one_scale(self, batch: Batch) -> Tensor:
        masks = batch.inside[:, 0].cpu().numpy() > 0
        tubes = np.stack([ndimage.binary_dilation(skeletonize(mask), iterations=2) for mask in masks])
        tube = torch.from_numpy(tubes).to(batch.y.device)[:, None] * batch.y
        hit, total = batch.pooled(batch.p * tube, tube)
        return _plain(batch) - self.weight * ((hit + 1e-5) / (total + 1e-5)).mean()


class TrainerSkeletonRecallLight(TrainerSkeletonRecall):
    weight = 0.3


class TrainerSkeletonRecallHeavy(TrainerSkeletonRecall):
    weight = 2.0


class TrainerSCNP(_Peer):
    """arXiv:2603.18671. Its Dice is for each sample, and includes the background."""

    plain_weight = 0.0

    def at_one_scale(self, batch: Batch) -> Tensor:
        worst = batch.with_logits(weakest.worst_logits(batch))
        p, y = (x.flatten(2) for x in (worst.log_probabilities.exp() * batch.valid, batch.one_hot))
        loss = stock.cross_entropy(worst) - ((2 * (p * y).sum(2) + 1e-5) / (p.sum(2) + y.sum(2) + 1e-5)).mean()
        return loss + self.plain_weight * _plain(batch) if self.plain_weight else loss


class TrainerSCNPMixed(TrainerSCNP):
    """The paper's variant that adds the ordinary loss."""

    plain_weight = 1.0


class TrainerSCNPLight(TrainerSCNP):
    plain_weight = 3.0


def _plain(batch: Batch) -> Tensor:
    return stock.dice(batch) + stock.cross_entropy(batch)
