"""How much nnU-Net's handling of a label changes its topology."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from pydantic import BaseModel
from scipy import ndimage
from scipy.spatial.transform import Rotation

from nnunet_topo.topology.betti import betti_numbers


class Damage(BaseModel):
    crops_changed: float
    """The share of crops in which some Betti number changes."""
    betti_change: float
    """The sum of the absolute changes, for each feature of the undamaged crops."""


def damage(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> Damage:
    """Compare masks before and after. Crops with nothing in them do not count."""
    counts = [(np.array(betti_numbers(a)), np.array(betti_numbers(b))) for a, b in pairs if a.any()]
    changes = [int(np.abs(before - after).sum()) for before, after in counts]
    return Damage(
        crops_changed=np.count_nonzero(changes) / max(len(changes), 1),
        betti_change=sum(changes) / max(sum(int(before.sum()) for before, _ in counts), 1),
    )


def augmented(mask: np.ndarray, in_plane: bool, rng: np.random.Generator) -> np.ndarray:
    """Rotate and scale within nnU-Net's ranges, onto a canvas that holds all of the result.

    `in_plane` leaves the first axis of a 3D mask alone, as nnU-Net does for anisotropic patches.
    """
    scale = rng.uniform(0.7, 1.4)
    if mask.ndim == 3 and not in_plane:
        matrix = Rotation.from_euler("xyz", rng.uniform(-30, 30, 3), degrees=True).as_matrix() * scale
    else:
        matrix = Rotation.from_euler("x", rng.uniform(-180, 180), degrees=True).as_matrix() * [1, scale, scale]
        matrix = matrix[-mask.ndim :, -mask.ndim :]
    corners = np.array(list(product(*[(-1, n) for n in mask.shape]))) @ np.linalg.inv(matrix).T
    low = np.floor(corners.min(0))
    shape = tuple((np.ceil(corners.max(0)) - low + 1).astype(int))
    return ndimage.affine_transform(np.pad(mask, 1).astype(np.float32), matrix, matrix @ low + 1, shape, order=1) >= 0.5


def subsampled(mask: np.ndarray, strides: Sequence[int]) -> np.ndarray:
    """The nearest-neighbour label that deep supervision uses."""
    return mask[tuple(slice(min(stride // 2, n - 1), None, stride) for stride, n in zip(strides, mask.shape))]
