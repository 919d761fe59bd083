"""The squared distance between VGG features of the prediction and of the label (Mosinska et al., CVPR 2018)."""

import math

import torch
from torch import Tensor

from nnunet_topo.experiment.record import Perceptual
from nnunet_topo.losses.batch import Batch
from nnunet_topo.losses.morphology import pairs, spatial_axes
from nnunet_topo.networks import cpu
from nnunet_topo.networks.vgg import VggFeatures

_DEFAULT_SHARE = {2: 1 / 2, 3: 1 / 64}
_COST_OF_A_LOST_LINE = 10  # for each voxel; times the paper's weight of 0.1, about one unit of cross-entropy


class PerceptualTerm:
    """Not a module, so that VGG stays out of every state dict."""

    def __init__(self, options: Perceptual, allow_bf16: bool) -> None:
        self.share = options.share
        self.bf16 = allow_bf16 and cpu.has_bf16()
        self.vgg = VggFeatures(options.backbone, options.layer_names(), options.file)
        # Layers differ in scale by orders of magnitude. Measure each on a fixed picture, not on the
        # batch's label, which would blow up empty patches.
        lines = torch.zeros(2, 1, 63, 63)
        lines[0, 0, 9:12], lines[0, 0, :, 40:43] = 1, 1
        lost = [(both[0] - both[1]).square().mean().item() for both in self.vgg(lines)]
        self.scales = [_COST_OF_A_LOST_LINE * lines[0].mean().item() / each / len(lost) for each in lost]

    def __call__(self, batch: Batch) -> Tensor:
        self.vgg.to(batch.logits.device)
        if "perceptual" not in batch.of_label:  # refinement passes share the slices and the label's features
            batch.of_label["perceptual"] = self._targets(batch)
        total = batch.logits.new_zeros(())
        for axis, weight, chosen, targets in batch.of_label["perceptual"]:
            for found, target, scale in zip(self._features(batch.p, axis, chosen), targets, self.scales):
                total = total + weight * scale * (found.float() - target.float()).square().mean()
        # Ignored voxels are 0 in both pictures and add nothing, so they do not count in the mean either.
        return total * batch.known.numel() / batch.known_count.clamp_min(0.1 * batch.known.numel())

    @torch.no_grad()
    def _targets(self, batch: Batch) -> list[tuple[int | None, Tensor | float, Tensor, list[Tensor]]]:
        y = batch.y
        ways: list[tuple[int | None, Tensor | float]] = [(None, 1.0)]
        if y.ndim == 5:
            # A slice that lies along a sheet shows blots, not lines. Choosing one axis by the label would wait
            # for the GPU, so all three are sampled, and each weighs less the more the label changes along it.
            edges = torch.stack([torch.ne(*pairs(batch.inside, axis)).sum() for axis in spatial_axes(y)]) + 1
            ways = list(zip(spatial_axes(y), ((1 - edges / edges.sum()) / 2).unbind()))
        targets = []
        for axis, weight in ways:
            slices = len(y) * (1 if axis is None else y.shape[axis])
            count = math.ceil((self.share or _DEFAULT_SHARE[y.ndim - 2]) * slices)
            chosen = torch.randperm(slices * y.shape[1], device=y.device)[:count]
            targets.append((axis, weight, chosen, self._features(y, axis, chosen)))
        return targets

    def _features(self, x: Tensor, axis: int | None, chosen: Tensor) -> list[Tensor]:
        planes = (x if axis is None else x.movedim(axis, 2)).flatten(0, -3)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bf16 and x.is_cpu):
            return self.vgg(planes.index_select(0, chosen)[:, None])
