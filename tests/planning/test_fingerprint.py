import shutil

import numpy as np
import pytest

from nnunet_topo.files import read_json
from nnunet_topo.planning import geometry


def inspect(lab, *options):
    assert lab.call("nnunet-topo", "inspect", 1, "--json", lab.root / "found.json", *options) == 0
    return read_json(lab.root / "found.json")


@pytest.mark.parametrize("normal", [(1, 0, 0), (1, 1, 0), (1, 2, 3)])
@pytest.mark.parametrize(("thickness", "gap"), [(2, 9), (7, 4)])
def test_thickness_and_gap_are_measured_along_the_normal(normal, thickness, gap):
    height = np.tensordot(normal / np.linalg.norm(normal), np.indices((64, 64, 64)), 1)
    mask = height % (thickness + gap) < thickness
    for part, expected in ((mask, thickness), (~mask, gap)):
        assert geometry.typical_width(geometry.widths(part, np.ones_like(mask))) == pytest.approx(expected, abs=0.5)


def test_tiny_features_are_those_that_the_crop_holds_whole():
    mask = np.zeros((20, 20, 20), bool)
    mask[4:9] = True
    mask[6, 6, 6] = False
    mask[15, 15, 15] = mask[19, 0, 0] = True
    assert geometry.tiny_features(mask, np.ones_like(mask)) == (2, 4)


def test_inspect_reports_the_sheets_and_is_repeatable_and_cached(lab, capsys):
    found = inspect(lab.use("sheets"))
    assert 2 < found["thickness"] <= 3 < found["gap"] < 7  # 3 along axis 0, and less along a slanted normal
    assert 0.25 < found["foreground_share"] < 0.5 and found["thin_axis"] == 0
    assert found["resampling"] == {"crops_changed": 0, "betti_change": 0}
    assert "thin axis                 0" in capsys.readouterr().out
    folder = lab.folder / "nnUNetPlans_3d_fullres"
    shutil.rmtree(folder / "topo")
    assert inspect(lab) == found
    for file in folder.glob("*.*"):
        file.unlink()
    assert inspect(lab, "-c", "3d_fullres") == found


def test_thin_labels_are_seen_to_suffer(lab):
    found = inspect(lab.use("one_voxel"))
    assert found["thickness"] == 1
    assert found["resampling"]["crops_changed"] == 1
    assert found["augmentation"]["betti_change"] > 1


@pytest.mark.parametrize(("dataset", "options"), [("regions_ignore", ()), ("classes", ("-c", "2d")), ("colour", ())])
def test_regions_classes_and_2d_are_measured(lab, dataset, options):
    found = inspect(lab.use(dataset), *options)
    assert found["crops"] > 10 and found["thickness"] >= 2
    assert found["thin_axis"] == (0 if dataset == "regions_ignore" else None)
