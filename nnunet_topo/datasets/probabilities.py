"""What `--save_probabilities` leaves beside a prediction."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from nnunet_topo.datasets.mask_formats import ending_of
from nnunet_topo.errors import InputError


def probabilities_path(prediction: Path) -> Path:
    return prediction.with_name(prediction.name[: -len(ending_of(prediction) or "")] + ".npz")


def saved_probabilities(prediction: Path, shape: tuple[int, ...], least_channels: int) -> np.ndarray | None:
    """(channels, *shape), or None without the file. nnU-Net stores them in its reader's axis order, which is ours."""
    path = probabilities_path(prediction)
    if not path.is_file():
        return None
    try:
        with np.load(path) as file:
            values = file["probabilities"]
    except (KeyError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"{path}: not nnU-Net's saved probabilities, or damaged ({error}). Move it away.") from None
    if values[0].squeeze().shape != shape or len(values) < least_channels:
        raise InputError(f"{path}: probabilities of shape {values.shape} do not fit {prediction.name}. Move them away.")
    if not (values.min() >= 0 and values.max() <= 1):
        raise InputError(f"{path}: the probabilities hold NaN or values outside 0 to 1. Move them away.")
    return values.reshape(len(values), *shape)
