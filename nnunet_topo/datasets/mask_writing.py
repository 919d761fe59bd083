"""Writing a label map in the format and geometry of a mask that was read."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from nnunet_topo.datasets.mask_formats import ITK_FORMATS, ending_of
from nnunet_topo.datasets.masks import Mask


def write_mask_like(source: Mask, labels: np.ndarray, path: Path) -> None:
    """Write plain grey values. A binary mask that came as white on black goes back as that."""
    if source.white and labels.max() <= 1:
        labels = labels.astype(np.min_scalar_type(source.white)) * source.white
    ending, values = ending_of(path) or "", labels.reshape(source.stored_shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    # A detached header names its data file, so both are written under their final names, in a hidden folder.
    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        aside = Path(folder) / (path.name[: -len(ending)] + ending)
        if ending in ITK_FORMATS:
            _itk(source.path, values, aside)
        elif ending.startswith(".nii"):
            _nifti(source.path, values, aside)
        elif ending.startswith(".tif"):
            _tiff(source.path, values, aside)
        elif ending == ".npy":
            np.save(aside, values)
        else:
            _picture(source.path, values, aside)
        for companion in set(Path(folder).iterdir()) - {aside}:
            companion.replace(path.with_name(companion.name))
        aside.replace(path)


def _picture(source: Path, values: np.ndarray, path: Path) -> None:
    from PIL import Image

    picture = Image.fromarray(values)
    with Image.open(source) as original:
        if original.mode == "P":
            picture.putpalette(original.getpalette() or [])
        picture.save(path, optimize=False, **({"dpi": original.info["dpi"]} if "dpi" in original.info else {}))


def _tiff(source: Path, values: np.ndarray, path: Path) -> None:
    import tifffile

    with tifffile.TiffFile(source) as original:
        first, imagej = original.pages.first, original.imagej_metadata
        geometry: dict[str, Any] = {"resolution": first.resolution, "resolutionunit": first.resolutionunit}
    if imagej:
        metadata = {key: imagej[key] for key in imagej.keys() & {"spacing", "unit"}} | {"axes": "TZYX"[-values.ndim :]}
        geometry |= {"imagej": True, "metadata": metadata}
    tifffile.imwrite(path, values, photometric="minisblack", compression="zlib", **geometry)
    if source.with_suffix(".json").is_file():
        shutil.copy(source.with_suffix(".json"), path.with_suffix(".json"))


def _nifti(source: Path, values: np.ndarray, path: Path) -> None:
    import nibabel

    original = nibabel.load(source)
    assert isinstance(original, nibabel.Nifti1Image)
    image = type(original)(values.T, None, original.header, dtype=values.dtype)
    nibabel.save(image, path)


def _itk(source: Path, values: np.ndarray, path: Path) -> None:
    import SimpleITK

    image = SimpleITK.GetImageFromArray(values, isVector=False)
    image.CopyInformation(SimpleITK.ReadImage(str(source), imageIO=ITK_FORMATS[ending_of(source) or ""]))
    SimpleITK.WriteImage(image, str(path), useCompression=True)
