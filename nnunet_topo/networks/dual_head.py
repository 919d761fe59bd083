"""A residual U-Net whose trunk feeds a mask head and a signed-distance head."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
from dynamic_network_architectures.architectures.unet import ResidualUNet
from torch import Tensor, nn

from nnunet_topo.networks.output import NetworkOutput


class DualHeadUNet(ResidualUNet):
    """Plans files name this class by its import path, so it must not move.

    Takes the arguments of `ResidualUNet`, and `distance_channels`: one for each foreground class or region.
    With deep supervision off it returns the logits alone and does not run the distance head.
    """

    def __init__(self, *, num_classes: int, distance_channels: int, **trunk: Any) -> None:
        super().__init__(num_classes=num_classes, **trunk)
        self.decoder.seg_layers[-1] = nn.Identity()
        self.distance_channels = distance_channels
        self.mask_head = self._head(num_classes)
        self.distance_head = self._head(distance_channels).append(nn.Tanh())

    def _head(self, channels: int) -> nn.Sequential:
        encoder = self.encoder
        width = encoder.output_channels[0]
        kernel = np.broadcast_to(encoder.kernel_sizes[0], len(encoder.strides[0]))
        return nn.Sequential(
            OrderedDict(
                conv=encoder.conv_op(width, width // 2, tuple(kernel.tolist()), padding=tuple((kernel // 2).tolist())),
                norm=encoder.norm_op(width // 2, **encoder.norm_op_kwargs),
                nonlin=encoder.nonlin(**encoder.nonlin_kwargs),
                # Under this name `-pretrained_weights` skips the layer, so the classes may differ.
                seg_layers=encoder.conv_op(width // 2, channels, 1),
            )
        )

    @staticmethod
    def initialize(module: nn.Module) -> None:
        """nnU-Net applies this to every module, the network itself last."""
        ResidualUNet.initialize(module)
        if isinstance(module, DualHeadUNet):
            # From He's initialisation, nnU-Net's momentum drives the tanh into saturation within 40 steps.
            nn.init.zeros_(module.distance_head.get_parameter("seg_layers.weight"))

    def forward(self, x: Tensor) -> Tensor | NetworkOutput:
        trunk = super().forward(x)
        if not self.decoder.deep_supervision:
            return self.mask_head(trunk)
        features, *coarser = trunk
        return NetworkOutput(self.mask_head(features), tuple(coarser), self.distance_head(features))

    def compute_conv_feature_map_size(self, input_size: Sequence[int]) -> int:
        heads = 2 * (self.encoder.output_channels[0] // 2) + self.distance_channels
        return super().compute_conv_feature_map_size(input_size) + heads * np.prod(input_size, dtype=np.int64)
