"""What a network with more than logits returns while deep supervision is on."""

from typing import NamedTuple

from torch import Tensor


class NetworkOutput(NamedTuple):
    """`logits` comes first because nnU-Net's validation step reads `output[0]`."""

    logits: Tensor
    coarser_logits: tuple[Tensor, ...] = ()
    distance: Tensor | None = None
