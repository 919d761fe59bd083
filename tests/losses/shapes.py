"""Labels of two parallel sheets, and predictions with one defect each."""

import torch

SIDE = 32


def _grid(ndim):
    return torch.meshgrid(*[torch.arange(SIDE)] * ndim, indexing="ij")


def _height(ndim, slanted):
    grid = _grid(ndim)
    return grid[0] - (torch.div(grid[1] - SIDE // 2, 3, rounding_mode="floor") if slanted else 0)


def sheets(ndim=3, slanted=False):
    """Two sheets, two voxels thick, across axis 0, with a gap of three voxels."""
    height = _height(ndim, slanted)
    return ((height >= 5) & (height < 7)) | ((height >= 10) & (height < 12))


def with_defect(defect, size, ndim=3, slanted=False):
    grid, height, mask = _grid(ndim), _height(ndim, slanted), sheets(ndim, slanted)
    start = (SIDE - size) // 2
    spans = [(axis >= start) & (axis < start + size) for axis in grid[1:]]
    column = torch.stack(spans).all(0)
    first, gap = (height >= 5) & (height < 7), (height >= 7) & (height < 10)
    from_centre = (grid[0] - 23) ** 2 + sum((axis - SIDE // 2) ** 2 for axis in grid[1:])
    return {
        "hole": mask & ~(first & column),
        "break": mask & ~(first & spans[0]),
        "bridge": mask | (gap & column),
        "speck": mask | (from_centre <= (size / 2) ** 2),
        "empty": torch.zeros_like(mask),
        "fused": mask | gap,
    }[defect]


def logits_of(mask, confidence=4.0):
    signed = (mask.float() * 2 - 1) * confidence / 2
    return torch.stack([-signed, signed])[None]


def labels_of(mask):
    return mask.long()[None, None]
