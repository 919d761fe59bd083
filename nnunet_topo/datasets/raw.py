"""Writing volumes as an nnU-Net raw dataset."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from nnunet_topo.files import write_json, written_aside

Case = tuple[np.ndarray, np.ndarray]
"""An image and its label, both (z, y, x)."""


def write_raw_dataset(
    folder: Path,
    training: Mapping[str, Case],
    test: Mapping[str, Case],
    labels: Mapping[str, Any],
    spacing: Sequence[float] = (1, 1, 1),
    **dataset_keys: Any,
) -> None:
    """Write TIFF files with spacing sidecars. `dataset.json` comes last, so it marks a complete dataset."""
    for suffix, cases in (("Tr", training), ("Ts", test)):
        for name, (image, label) in cases.items():
            for kind, file, volume in (("images", f"{name}_0000.tif", image), ("labels", f"{name}.tif", label)):
                with written_aside(folder / (kind + suffix) / file) as aside:
                    tifffile.imwrite(aside, volume, photometric="minisblack", compression="zlib")
                write_json(folder / (kind + suffix) / f"{name}.json", {"spacing": list(spacing)})
    write_description(folder, len(training), labels, **dataset_keys)


def write_description(folder: Path, cases: int, labels: Mapping[str, Any], **dataset_keys: Any) -> None:
    """The `dataset.json` of single-channel TIFF volumes."""
    description = {
        "channel_names": {"0": "image"},
        "labels": dict(labels),
        "numTraining": cases,
        "file_ending": ".tif",
        "overwrite_image_reader_writer": "Tiff3DIO",
    }
    write_json(folder / "dataset.json", description | dataset_keys)
