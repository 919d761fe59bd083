"""Surface Dice at a tolerance of two voxels (Nikolov et al., arXiv:1809.04430), without a distance transform."""

from itertools import combinations, product
from math import sqrt

import numpy as np

from nnunet_topo.topology.compiled import compiled

_TOLERANCE = 2
_MARGIN = _TOLERANCE + 1


def _area(code: int) -> float:
    """The marching-cubes area in a 2×2×2 window. Bit i of `code` is the corner whose binary digits are its indices."""
    corners = [i for i in range(8) if code >> i & 1 == (code.bit_count() <= 4)]
    groups = [{corner} for corner in corners]
    for a, b in combinations(corners, 2):
        if (a ^ b).bit_count() == 1:
            merged = set().union(*(group for group in groups if {a, b} & group))
            groups = [group for group in groups if not group & merged] + [merged]
    total = 0.0
    for group in groups:
        degrees = sorted(sum((a ^ b).bit_count() == 1 for b in group) for a in group)
        total += {
            (0,): sqrt(3) / 8,
            (1, 1): sqrt(2) / 2,
            (1, 1, 2): 1 / 2 + 3 * sqrt(3) / 8,
            (2, 2, 2, 2): 1.0,
            (1, 1, 1, 3): 3 * sqrt(3) / 4,
            (1, 1, 2, 2): (sqrt(2) + sqrt(3)) / 2,
        }[tuple(degrees)]
    return total


_AREAS = np.array([_area(code) for code in range(256)])
_STEPS = np.array(list(product(range(-_TOLERANCE, _TOLERANCE + 1), repeat=3)))
_SQUARES = np.square(_STEPS).sum(1)
_OFFSETS = _STEPS[np.argsort(_SQUARES, kind="stable")[: np.count_nonzero(_SQUARES <= _TOLERANCE**2)]]


def surface_dice(prediction: np.ndarray, label: np.ndarray) -> float:
    """The share of both boolean masks' surfaces within two voxels of the other. 1 if both are empty."""
    shape = np.add(label.shape, 2 * _MARGIN)
    strides = np.array([shape[1] * shape[2], shape[2], 1])
    first, second = (_window_codes(mask, strides) for mask in (prediction, label))
    offsets = _OFFSETS @ strides
    far, close = (_histograms(first, second, offsets) + _histograms(second, first, offsets)) @ _AREAS
    return float(close / (close + far)) if close + far else 1.0


def _window_codes(mask: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """Flat, with 0 for windows that are all foreground or all background."""
    codes = np.pad(mask, _MARGIN).view(np.uint8).reshape(-1)
    _encode(codes, strides[0], strides[1])
    return codes


@compiled
def _encode(codes: np.ndarray, plane: int, row: int) -> None:
    """In place, a plane at a time: no window reads a voxel of an earlier plane. The buffer lets the loop vectorise."""
    buffer = np.empty(plane, np.uint8)
    for start in range(0, len(codes) - 2 * plane, plane):
        a, b, c, d = codes[start:], codes[start + row :], codes[start + plane :], codes[start + plane + row :]
        for i in range(plane):
            code = np.uint8(
                a[i] | a[i + 1] << 1 | b[i] << 2 | b[i + 1] << 3 | c[i] << 4 | c[i + 1] << 5 | d[i] << 6 | d[i + 1] << 7
            )
            buffer[i] = 0 if code == 255 else code
        for i in range(plane):
            a[i] = buffer[i]


@compiled
def _histograms(codes: np.ndarray, other: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """How many windows of each code are far from the other surface (row 0) and close to it (row 1)."""
    counts = np.zeros((2, 256), np.int64)
    words = codes[: len(codes) // 8 * 8].view(np.uint64)  # the last few codes lie in the empty margin
    for word in range(len(words)):
        if words[word]:
            for i in range(8 * word, 8 * word + 8):
                if codes[i]:
                    is_close = 0
                    for k in range(len(offsets)):
                        if other[i + offsets[k]]:
                            is_close = 1
                            break
                    counts[is_close, codes[i]] += 1
    return counts
