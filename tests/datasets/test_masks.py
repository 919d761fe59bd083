"""Masks as users save them, through the command that reads them."""

import json

import nibabel
import numpy as np
import pytest
import SimpleITK
from PIL import Image

from nnunet_topo.commands.main import main
from nnunet_topo.datasets.mask_formats import ending_of
from nnunet_topo.datasets.masks import read_mask
from nnunet_topo.errors import InputError

WITH_SPACING = ("with_sidecar", "long_extension", "rouleau", "anisotropic", "volume")


@pytest.mark.parametrize(
    ("folder", "clean", "count"),
    [("2d", "clean.png", 23), ("3d", "clean.tif", 30), ("3d/three_slices", "clean.tif", 4)],
)
def test_every_ordinary_file_reads_as_the_clean_one(shared, folder, clean, count):
    expected = read_mask(shared / "masks" / folder / clean).labels
    files = [
        file for file in (shared / "masks" / folder).iterdir() if ending_of(file) and "reoriented" not in file.name
    ]
    assert len(files) >= count - 1
    for file in files:
        mask = read_mask(file)
        np.testing.assert_array_equal(mask.labels, expected, file.name, strict=True)
        spacing = (2, 0.5, 0.8) if folder == "3d" and file.name.startswith(WITH_SPACING) else (1,) * expected.ndim
        assert (mask.spacing or (1,) * expected.ndim) == pytest.approx(spacing), file.name


CAUSES = {
    "probability": "Threshold it first",
    "antialiased": "Threshold it first",
    "lossy": "lossy",
    "colour": "channels differ",
    "truncated": "damaged or incomplete",
    "empty": "damaged or incomplete",
    "nan": "NaN",
    "shape": "shapes differ",
}


def test_every_bad_file_gets_one_line_that_names_it_and_the_cause(shared, capfd):
    files = sorted((shared / "masks/refuse").iterdir())
    assert len(files) == 19
    for file in files:
        clean = shared / "masks" / ("2d/clean.png" if file.suffix in (".png", ".jpg") else "3d/clean.tif")
        for pair in ((file, clean), (clean, file)):
            assert main(["evaluate", *map(str, pair)]) == 1, file.name
            out, err = capfd.readouterr()
            (line,) = err.splitlines()
            (cause,) = (words for start, words in CAUSES.items() if file.name.startswith(start))
            assert file.name in line and cause in line and not out


def test_a_mask_stored_the_other_way_round_is_never_scored_as_stored(shared, capsys):
    folder = shared / "masks/3d"
    assert main(["evaluate", str(folder / "reoriented.nii.gz"), str(folder / "int.nii.gz")]) == 1
    assert "differently oriented" in capsys.readouterr().err
    assert main(["evaluate", str(folder / "volume.nrrd"), str(folder / "int.nii.gz")]) == 0


@pytest.mark.parametrize("folder", ["2d", "3d"])
def test_litter_in_folders_is_no_case(shared, tmp_path, folder):
    folders = [str(shared / "masks" / folder / "folders" / name) for name in ("predictions", "labels")]
    assert main(["evaluate", *folders, "--json", str(tmp_path / "out.json"), "--workers", "1"]) == 0
    summary = json.loads((tmp_path / "out.json").read_text())
    assert [case["metrics"]["1"]["Dice"] for case in summary["metric_per_case"]] == [1, 1]
    assert summary["not_scored"] == []


@pytest.mark.parametrize("ending", [".mhd", ".nhdr", ".mha", ".nrrd", ".nii.gz"])
def test_itk_s_files_keep_their_axes_and_spacing_also_with_detached_data(tmp_path, ending):
    labels = np.random.default_rng(0).integers(3, size=(4, 5, 6), dtype=np.uint8)
    image = SimpleITK.GetImageFromArray(labels)
    image.SetSpacing((0.25, 0.5, 2))
    SimpleITK.WriteImage(image, tmp_path / f"case{ending}")
    mask = read_mask(tmp_path / f"case{ending}")
    np.testing.assert_array_equal(mask.labels, labels)
    np.testing.assert_array_equal(mask.direction, np.eye(3))
    assert (mask.spacing, mask.values) == ((2, 0.5, 0.25), (0, 1, 2))


def test_white_means_1_unless_it_is_a_declared_label(tmp_path):
    Image.fromarray(np.eye(4, dtype=np.uint8) * 255).save(tmp_path / "mask.png")
    assert read_mask(tmp_path / "mask.png").values == (0, 1)
    assert read_mask(tmp_path / "mask.png", declared={255}).values == (0, 255)


@pytest.mark.parametrize("ink", [0, 255])
def test_ink_on_a_transparent_sheet_is_the_mask(tmp_path, ink):
    alpha = np.eye(4, dtype=np.uint8) * 255
    Image.fromarray(np.dstack([np.full_like(alpha, ink)] * 3 + [alpha])).save(tmp_path / "mask.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.png").labels, np.eye(4))


def test_a_volume_past_the_limit_is_refused_from_its_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    with (tmp_path / "huge.nii").open("wb") as file:
        header.write_to(file)
    with pytest.raises(InputError, match=r"huge\.nii.*limit"):
        read_mask(tmp_path / "huge.nii")
