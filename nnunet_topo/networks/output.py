"""What a network with more than logits returns while deep supervision is on."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor


class NetworkOutput(NamedTuple):
    """`logits` comes first because nnU-Net's validation step reads `output[0]`."""

    logits: Tensor
    coarser_logits: tuple[Tensor, ...] = ()
    distance: Tensor | None = None
    earlier_passes: tuple["NetworkOutput", ...] = ()


def as_output(output: Tensor | Sequence[Tensor] | NetworkOutput) -> NetworkOutput:
    """From logits, or from a list of them from fine to coarse."""
    if isinstance(output, NetworkOutput):
        return output
    return NetworkOutput(output) if isinstance(output, Tensor) else NetworkOutput(output[0], tuple(output[1:]))
