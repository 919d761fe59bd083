"""Reading a mask file, however it was saved, as a label map."""

import math
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from nnunet_topo.datasets.mask_formats import READERS, Stored, ending_of
from nnunet_topo.errors import InputError
from nnunet_topo.topology.matching import MAX_VOXELS

_Result = TypeVar("_Result")
_WHITE = (255, 65535)


@dataclass(frozen=True)
class Mask:
    path: Path
    labels: np.ndarray
    """2D or 3D unsigned integers, with no axis of length 1."""
    values: tuple[int, ...]
    spacing: tuple[float, ...] | None
    direction: np.ndarray | None
    stored_shape: tuple[int, ...]
    white: int | None
    """The stored value that was read as 1, if that was white."""


def read_mask(path: Path, declared: Collection[int] = ()) -> Mask:
    """Read a label map. White on black means 1, unless white is among the `declared` label values."""
    return _read(path, lambda stored: _normalised(path, stored, declared))


def read_image(path: Path) -> np.ndarray:
    """Read intensities, with the axes of a mask. Colour becomes grey."""
    return _read(
        path, lambda stored: (stored.values[..., :3].mean(-1) if stored.has_channels else stored.values).squeeze()
    )


def _read(path: Path, convert: Callable[[Stored], _Result]) -> _Result:
    ending = ending_of(path)
    if ending is None:
        raise InputError(f"{path}: not a known mask format. Use one of {' '.join(READERS)}.")
    try:
        with _quiet():
            stored = READERS[ending](path, _check_size)
        return convert(stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None
    except MemoryError:
        raise
    except Exception as error:  # every library has exceptions of its own
        reason = (str(error).strip().splitlines() or [type(error).__name__])[-1].strip()
        raise InputError(f"{path}: damaged or incomplete file ({reason}).") from None


@contextmanager
def _quiet() -> Iterator[None]:
    """ITK prints its complaints straight to the process's error stream before it raises them."""
    saved = os.dup(2)
    with Path(os.devnull).open("w") as sink:
        os.dup2(sink.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(f"{math.prod(shape):,} voxels are past the limit of {MAX_VOXELS:,}. Score it in blocks.")


def _normalised(path: Path, stored: Stored, declared: Collection[int]) -> Mask:
    array = _grey(stored.values) if stored.has_channels else stored.values
    spacing = (
        stored.spacing and tuple(float(step) for step, n in zip(stored.spacing[::-1], array.shape[::-1]) if n > 1)[::-1]
    )
    stored_shape, white, array = array.shape, None, array.squeeze()
    if array.ndim not in (2, 3):
        raise InputError(f"its shape {stored.values.shape} is not that of one 2D or 3D label map.")
    if spacing and (len(spacing) != array.ndim or not all(0 < step < math.inf for step in spacing)):
        raise InputError(f"its spacing {stored.spacing} is not one positive number for each axis.")
    labels = _integers(array)
    values = _distinct(labels)
    if values[-1] in _WHITE and values[-1] not in declared and set(values) <= {0, values[-1]}:
        labels, values, white = (labels > 0).view(np.uint8), (*values[:-1], 1), values[-1]
    elif len(set(values) - set(declared)) > 8 and values[-1] > 127:
        raise InputError(
            f"it has many grey levels ({len(values)}), so it is not a label map. Threshold it first; "
            "if they are classes, list them in a dataset.json."
        )
    direction = None if stored.direction is None else stored.direction / np.linalg.norm(stored.direction, axis=0)
    return Mask(path, labels, values, spacing, direction, stored_shape, white)


def _grey(pixels: np.ndarray) -> np.ndarray:
    has_alpha = pixels.shape[-1] in (2, 4)
    colours = pixels[..., :-1] if has_alpha else pixels
    if has_alpha:  # what cannot be seen is background, whatever colour it holds
        colours = colours * (pixels[..., -1:] > 0)
        if not colours.any() and pixels[..., -1].min() < pixels[..., -1].max():  # black ink on nothing
            return pixels[..., -1]
    if (colours != colours[..., :1]).any():
        raise InputError("its colour channels differ. Map the colours to label values first.")
    return colours[..., 0]


def _integers(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "b":
        return (array.view(np.uint8) > 0).view(np.uint8)  # Pillow stores True as 255
    if array.dtype.kind == "f":
        if not np.isfinite(array).all():
            raise InputError("it holds NaN or infinite values. Replace them with a label.")
        rounded = np.rint(array)
        if np.abs(array - rounded).max() > 1e-3:
            raise InputError("it holds fractions, so it is not a label map. Threshold it first.")
        array = rounded
    if array.dtype.kind not in "iuf" or array.min() < 0:
        raise InputError("it holds values other than whole numbers from 0, so it is not a label map.")
    return np.ascontiguousarray(array, np.min_scalar_type(int(array.max())))


def _distinct(labels: np.ndarray) -> tuple[int, ...]:
    """Only the first voxel of each run is sorted, which is far faster than sorting them all."""
    flat = labels.ravel()
    return tuple(np.union1d(flat[:1], flat[1:][flat[1:] != flat[:-1]]).tolist())
