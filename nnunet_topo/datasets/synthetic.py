"""Synthetic scroll-like sheets, and a CT-like rendering of any sheet geometry."""

import numpy as np
from scipy import ndimage

from nnunet_topo.datasets.raw import Case

SHEET_LABELS = {"background": 0, "sheet": 1, "ignore": 2}


def smooth_noise(shape: tuple[int, ...], scale: float | tuple[float, ...], rng: np.random.Generator) -> np.ndarray:
    """A random field of mean 0 and deviation 1 whose features are about `scale` voxels in size."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape, dtype=np.float32), scale, mode="wrap")
    return (field - field.mean()) / field.std()


def render_ct(material: np.ndarray, rng: np.random.Generator, noise: float = 0.12) -> np.ndarray:
    """Bytes that look like a scan of `material` (0 to 1): fibrous, blurred, noisy and faint in places."""
    shape = material.shape
    fibres = smooth_noise(shape, (0.7, 0.7, 4), rng) + smooth_noise(shape, (0.7, 4, 0.7), rng)
    faint = 1 - 0.7 * np.clip(smooth_noise(shape, 4, rng) - 0.8, 0, 1)
    density = ndimage.gaussian_filter(material * faint * (1 + 0.12 * fibres), 0.7)
    density += 0.05 * smooth_noise(shape, 10, rng) + noise * smooth_noise(shape, 0.5, rng)
    return np.clip(70 + 120 * density, 0, 255).astype(np.uint8)


def scroll_sheets(shape: tuple[int, int, int], seed: int, thickness: float = 3.0) -> Case:
    """Wavy sheets stacked along axis 0 that come within two voxels of each other. One corner is ignored."""
    rng = np.random.default_rng(seed)
    plane = shape[1:]
    height = np.arange(shape[0], dtype=np.float32)[:, None, None]
    tilt = np.tensordot(rng.uniform(-0.25, 0.25, 2), np.indices(plane), 1)
    course = tilt + min(plane) / 24 * smooth_noise(plane, 9, rng)
    period = thickness + 5
    distance = np.full(shape, np.inf, np.float32)
    for level in np.arange(-course.max() - period * rng.random(), shape[0] - course.min() + period, period):
        middle = level + course + 1.5 * np.tanh(smooth_noise(plane, 8, rng))  # so gaps run from 2 to 8
        distance = np.minimum(distance, np.abs(height - middle))
    label = (distance < thickness / 2).astype(np.uint8)
    image = render_ct(np.clip(thickness / 2 + 0.5 - distance, 0, 1), rng)
    corner = tuple(slice(n // 4) if rng.random() < 0.5 else slice(-(n // 4), None) for n in plane)
    label[(slice(None), *corner)] = SHEET_LABELS["ignore"]
    return image, label
