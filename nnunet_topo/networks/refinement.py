"""Iterative refinement (Mosinska et al., CVPR 2018) round any nnU-Net network."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from nnunet_topo.networks.output import NetworkOutput, as_output


class Refinement(nn.Module):
    """Runs `network` `passes` times, each time on the image and the last pass's foreground probabilities.

    `network` must take `structures` more channels than the image has. Their weights are set to zero here, so a
    second pass starts out as a copy of the first. The passes run inside `forward`, so nnU-Net's predictor refines
    without knowing.
    """

    def __init__(self, network: nn.Module, structures: int, regions: bool, passes: int) -> None:
        super().__init__()
        self.network = network
        self.structures = structures
        self.regions = regions
        self.passes = passes
        first = next(module for module in network.modules() if isinstance(module, nn.Conv2d | nn.Conv3d))
        nn.init.zeros_(first.weight[:, -structures:])

    @property
    def decoder(self) -> Any:
        """nnU-Net switches deep supervision through this."""
        return self.network.decoder

    def forward(self, x: Tensor) -> Tensor | NetworkOutput:
        feedback = x.new_zeros(x.shape[0], self.structures, *x.shape[2:])
        earlier = []
        for _ in range(self.passes - 1):
            # Recomputed in the backward pass, so that only one pass's activations are ever in memory.
            output = as_output(checkpoint(self.network, torch.cat([x, feedback], 1), use_reentrant=False))
            feedback = output.logits.sigmoid() if self.regions else output.logits.softmax(1)[:, 1:]
            earlier.append(output)
        last = self.network(torch.cat([x, feedback], 1))
        return as_output(last)._replace(earlier_passes=tuple(earlier)) if self.decoder.deep_supervision else last
