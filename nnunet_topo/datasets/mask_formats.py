"""One reader for each file format. A reader calls `check_size` with the header's shape before it loads the voxels."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from nnunet_topo.errors import InputError
from nnunet_topo.files import read_json

SizeCheck = Callable[[tuple[int, ...]], None]


@dataclass(frozen=True)
class Stored:
    """Voxels in nnU-Net's order, (z, y, x), with colour channels last if `has_channels`."""

    values: np.ndarray
    has_channels: bool = False
    spacing: tuple[float, ...] | None = None
    direction: np.ndarray | None = None


def _picture(path: Path, check_size: SizeCheck) -> Stored:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # check_size has the limit
    with Image.open(path) as image:
        check_size(image.size)
        if image.format == "JPEG":
            raise InputError("JPEG is a lossy format that leaves many grey levels. Save the mask as PNG.")
        if getattr(image, "n_frames", 1) > 1:
            raise InputError("it has several frames. Save a volume as TIFF or NIfTI.")
        values = np.asarray(image)
    return Stored(values, has_channels=values.ndim == 3)


class _RaiseOnDamage(logging.Handler):
    """tifffile only logs a broken chain of pages, and returns those that it reached."""

    def emit(self, record: logging.LogRecord) -> None:
        raise OSError(record.getMessage())


def _tiff(path: Path, check_size: SizeCheck) -> Stored:
    import tifffile

    handler = _RaiseOnDamage(logging.ERROR)
    tifffile.logger().addHandler(handler)
    try:
        with tifffile.TiffFile(path) as file:
            series = file.series[0]
            is_paged = len(file.series) > 1  # written slice by slice
            check_size((len(file.series), *series.shape))
            values = file.asarray(key=slice(None)) if is_paged else series.asarray()
    finally:
        tifffile.logger().removeHandler(handler)
    # Planar "colour" (SYX) is how nnU-Net's writer stores a volume of three or four slices.
    return Stored(values, has_channels=series.axes.endswith("S"), spacing=_sidecar_spacing(path))


def _sidecar_spacing(path: Path) -> tuple[float, ...] | None:
    sidecar = path.with_suffix(".json")
    content = read_json(sidecar) if sidecar.is_file() else None
    if not isinstance(content, dict) or "spacing" not in content:
        return None
    try:
        return tuple(float(step) for step in content["spacing"])
    except (TypeError, ValueError):
        raise InputError(f'in {sidecar.name}, "spacing" must be a list of numbers.') from None


def _nifti(path: Path, check_size: SizeCheck) -> Stored:
    import nibabel

    image = nibabel.load(path, mmap=False)
    assert isinstance(image, nibabel.Nifti1Image)
    check_size(image.shape)
    is_placed = image.header["qform_code"] or image.header["sform_code"]
    direction = np.diag([-1, -1, 1]) @ image.affine[:3, :3] if is_placed else None  # RAS to ITK's LPS
    return Stored(np.asanyarray(image.dataobj).T, spacing=image.header.get_zooms()[::-1], direction=direction)


def _itk(format_name: str, path: Path, check_size: SizeCheck) -> Stored:
    import SimpleITK

    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO(format_name)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    check_size(reader.GetSize())
    image = reader.Execute()
    direction = np.reshape(image.GetDirection(), (3, 3)) if image.GetDimension() == 3 else None
    has_channels = image.GetNumberOfComponentsPerPixel() > 1
    return Stored(SimpleITK.GetArrayFromImage(image), has_channels, image.GetSpacing()[::-1], direction)


def _numpy(path: Path, check_size: SizeCheck) -> Stored:
    values = np.load(path, mmap_mode="r")
    check_size(values.shape)
    return Stored(np.array(values))


ITK_FORMATS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}
READERS: dict[str, Callable[[Path, SizeCheck], Stored]] = {
    **dict.fromkeys((".png", ".bmp", ".gif", ".jpg", ".jpeg"), _picture),
    **dict.fromkeys((".tif", ".tiff"), _tiff),
    **dict.fromkeys((".nii", ".nii.gz"), _nifti),
    **{ending: partial(_itk, name) for ending, name in ITK_FORMATS.items()},
    ".npy": _numpy,
}


def ending_of(path: Path) -> str | None:
    return next((ending for ending in READERS if path.name.lower().endswith(ending)), None)
