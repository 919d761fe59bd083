"""Separable grey morphology on integer tensors of shape (B, C, *spatial).

Nothing here has a gradient. Bytes and elementwise maxima are many times faster than pooling floats.
Outside the tensor everything counts as 0 unless a function says otherwise.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional


def spatial_axes(x: Tensor) -> range:
    return range(2, x.ndim)


def pad(x: Tensor, axis: int, before: int, after: int, value: int = 0) -> Tensor:
    return functional.pad(x, (0, 0) * (x.ndim - 1 - axis) + (before, after), value=value)


def pairs(x: Tensor, axis: int, step: int = 1) -> tuple[Tensor, Tensor]:
    """Two views: each voxel that has one `step` further along `axis`, and that voxel."""
    length = x.shape[axis] - step
    return x.narrow(axis, 0, length), x.narrow(axis, step, length)


def _slide(x: Tensor, axis: int, size: int, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Combine every window of `size` in log(size) steps. The axis shrinks by size - 1."""
    covered = 1
    while covered < size:
        step = min(covered, size - covered)
        x = combine(*pairs(x, axis, step))
        covered += step
    return x


def dilate(x: Tensor, size: int = 3, axes: Sequence[int] | None = None) -> Tensor:
    """The maximum over a centred box that has the odd length `size` on `axes`; by default on all."""
    axes = axes or spatial_axes(x)
    x = functional.pad(x, [size // 2 * (axis in axes) for axis in reversed(spatial_axes(x)) for _ in range(2)])
    for axis in axes:
        x = _slide(x, axis, size, torch.maximum)
    return x


def count_along(mask: Tensor, axis: int, reach: int) -> Tensor:
    """How many voxels of the 0/1 `mask` lie within `reach` along `axis`."""
    padded = pad(mask, axis, reach, reach)
    first, *rest = (padded.narrow(axis, start, mask.shape[axis]) for start in range(2 * reach + 1))
    return sum(rest, first)


def erode_along(x: Tensor, axis: int, size: int) -> Tensor:
    """The minimum over each voxel and the size - 1 that follow it."""
    return _slide(pad(x, axis, 0, size - 1), axis, size, torch.minimum)


def close(x: Tensor, size: int, axes: Sequence[int]) -> Tensor:
    """Close with a box that is `size` long on `axes`: fill every dip that the box does not fit into."""
    for axis in axes:
        x = _slide(pad(x, axis, size - 1, size - 1), axis, size, torch.maximum)
    for axis in axes:
        x = _slide(x, axis, size, torch.minimum)
    return x


def run_maximum(x: Tensor, mask: Tensor, axis: int, reach: int) -> Tensor:
    """The maximum of `x` over each unbroken run of the 0/1 `mask` along `axis`, at least `reach` voxels each way."""
    x = x * mask
    linked = torch.minimum(*pairs(mask, axis))
    step = 1
    while step <= reach and step < x.shape[axis]:
        if step > 1:
            linked = torch.minimum(*pairs(linked, axis, step // 2))
        lower, upper = pairs(x, axis, step)
        x = torch.maximum(x, torch.maximum(pad(upper * linked, axis, 0, step), pad(lower * linked, axis, step, 0)))
        step *= 2
    return x


def distance_to(mask: Tensor, limit: int) -> Tensor:
    """The exact Euclidean distance to the 0/1 `mask`, clipped at `limit` (11 at most, to fit a byte)."""
    far = limit * limit
    squared = (1 - mask) * far
    for axis in spatial_axes(mask):
        padded, length = pad(squared, axis, limit, limit, far), mask.shape[axis]
        for step in range(1, limit):
            nearer = torch.minimum(padded.narrow(axis, limit - step, length), padded.narrow(axis, limit + step, length))
            squared = torch.minimum(squared, nearer + step * step)
    return squared.float().sqrt()
