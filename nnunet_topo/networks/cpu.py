"""Faster training and prediction on x86 CPUs: channels-last, and bf16 where the processor has it.

Only `forward` methods are replaced. Parameters and state-dict keys stay as they are, so checkpoints
move freely between CPUs and GPUs.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_map_only


def has_fast_convolutions() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def has_bf16() -> bool:
    """Without these instructions bf16 is emulated, and slower than fp32."""
    return torch.cpu._is_avx512_bf16_supported()


def accelerate(network: nn.Module, *, bf16: bool) -> None:
    """Make `network` run channels-last on the CPU. Its outputs stay contiguous fp32."""
    for module in network.modules():
        if isinstance(module, nn.InstanceNorm2d | nn.InstanceNorm3d) and not module.track_running_stats:
            module.forward = partial(_instance_norm, module)  # type: ignore[method-assign]
        elif type(module) in (nn.Conv2d, nn.Conv3d) and module.padding_mode == "zeros":
            module.forward = partial(_convolution, module)  # type: ignore[method-assign]
    network.forward = partial(_network, network, bf16)  # type: ignore[method-assign]


def _network(network: nn.Module, bf16: bool, x: Tensor) -> Any:
    layout = torch.channels_last if x.ndim == 4 else torch.channels_last_3d
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        output = type(network).forward(network, x.to(torch.bfloat16 if bf16 else x.dtype, memory_format=layout))
    return tree_map_only(Tensor, lambda tensor: tensor.float().contiguous(), output)


def _instance_norm(norm: nn.InstanceNorm2d | nn.InstanceNorm3d, x: Tensor) -> Tensor:
    # PyTorch's instance norm copies to channels-first. Batch norm of one sample is the same sum, and does not.
    samples = [
        functional.batch_norm(sample, None, None, norm.weight, norm.bias, training=True, eps=norm.eps)
        for sample in (x.split(1) if len(x) > 1 else [x])
    ]
    return torch.cat(samples) if len(samples) > 1 else samples[0]


def _convolution(conv: Any, x: Tensor) -> Tensor:
    # Left to choose, PyTorch sends a small batch of one, which is all the predictor uses, down a slow path.
    bias = None if conv.bias is None else conv.bias.to(x.dtype)
    return torch.mkldnn_convolution(
        x, conv.weight.to(x.dtype), bias, conv.padding, conv.stride, conv.dilation, conv.groups
    )
