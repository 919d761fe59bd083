import json
from dataclasses import asdict

import numpy as np
import pytest
import tifffile

from nnunet_topo.errors import InputError
from nnunet_topo.metrics import competition_score

COUNTS = ("matched", "pred_count", "label_count")


def assert_agrees(result, expected, name):
    for key, value in asdict(result).items():
        if key in COUNTS:
            assert list(value) == expected[key], (name, key)
        else:
            assert value == pytest.approx(expected[key], abs=1e-9), (name, key)


def test_every_golden_case_agrees_with_the_official_scorer(shared):
    expected = json.loads((shared / "score/golden/expected.json").read_text())
    files = sorted((shared / "score/golden").glob("*.npz"))
    assert {file.stem for file in files} == expected.keys()
    for file in files:
        with np.load(file) as case:
            assert_agrees(competition_score(case["prediction"], case["label"], 2), expected[file.stem], file.stem)


def test_a_real_cube_agrees_with_the_official_scorer(shared):
    ((name, expected),) = json.loads((shared / "score/real_cube.json").read_text()).items()
    instances, separated = (
        tifffile.imread(shared / f"data/scroll_sheet_cubes/{name}_{kind}.tif") for kind in ("instances", "separated")
    )
    assert_agrees(competition_score(instances > 0, separated), expected, name)


def sheet():
    volume = np.zeros((20, 40, 40), np.uint8)
    volume[4:7] = 1
    return volume


def test_a_pinhole_is_one_false_tunnel():
    prediction = sheet()
    prediction[:, 9, 9] = 0
    result = competition_score(prediction, sheet())
    assert (result.pred_count, result.label_count) == ((0, 1, 0), (0, 0, 0))
    assert result.topo_score == pytest.approx(1 / 3)
    assert result.surface_dice == 1
    assert result.score == pytest.approx(0.1 + 0.35 + 0.35 * result.voi_score)


def test_surfaces_count_as_close_up_to_two_voxels():
    assert competition_score(np.roll(sheet(), 2, 0), sheet()).surface_dice == 1
    assert competition_score(np.roll(sheet(), 9, 0), sheet()).surface_dice == 0


def test_two_fused_sheets_cost_about_one_bit():
    label = sheet() | np.roll(sheet(), 4, 0)
    prediction = label.copy()
    prediction[7, 5, 5] = 1
    assert competition_score(prediction, label).voi_merge == pytest.approx(1, abs=0.01)


def test_ignored_voxels_and_nan_are_background_and_the_inputs_stay_as_they_are():
    label, prediction = sheet(), sheet().astype(float)
    label[10:], prediction[12], prediction[0] = 2, 1, np.nan
    before = prediction.copy()
    assert competition_score(prediction, label).score == pytest.approx(1)
    assert competition_score(prediction, label, ignore_label=None).score < 0.9
    np.testing.assert_array_equal(prediction, before)


def test_memory_layout_and_threads_change_nothing():
    prediction, label = np.random.default_rng(0).random((2, 13, 14, 15)) < 0.5
    assert competition_score(np.asfortranarray(prediction), label, threads=1) == competition_score(
        prediction, np.asfortranarray(label), threads=3
    )


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        (((4, 4, 4), (1, 4, 4)), "shapes differ"),
        (((4, 4), (4, 4)), "3D"),
        (((0, 4, 4), (0, 4, 4)), "3D"),
        (((2000, 2000, 2000),) * 2, "limit"),
    ],
)
def test_wrong_shapes_are_refused(shapes, words):
    with pytest.raises(InputError, match=words):
        competition_score(*(np.broadcast_to(np.uint8(0), shape) for shape in shapes))
