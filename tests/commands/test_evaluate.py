import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import tifffile

from nnunet_topo.commands.main import main
from nnunet_topo.files import write_json


def sheet():
    volume = np.zeros((20, 40, 40), np.uint8)
    volume[4:7] = 1
    return volume


@pytest.fixture
def evaluate(tmp_path):
    """Save {name: (prediction, label)} as .npy and .tif, evaluate, and return the JSON, or None on an error."""

    def run(cases, *options):
        for folder in ("predictions", "labels"):
            (tmp_path / folder).mkdir(exist_ok=True)
        for name, (prediction, label) in cases.items():
            if prediction is not None:
                np.save(tmp_path / "predictions" / f"{name}.npy", prediction)
            if label is not None:
                tifffile.imwrite(tmp_path / "labels" / f"{name}.tif", label)
        arguments = [tmp_path / "predictions", tmp_path / "labels", "--json", tmp_path / "out.json", "--workers", 1]
        if main(["evaluate", *map(str, [*arguments, *options])]):
            return None
        return json.loads((tmp_path / "out.json").read_text(), parse_constant=pytest.fail)

    return run


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_pinhole_hides_from_dice_and_is_shown_with_its_place(evaluate, tmp_path, capsys):
    prediction = sheet()
    prediction[:, 9, 13] = 0
    mean = evaluate({"a": (prediction, sheet())}, "--locations", tmp_path / "where.csv")["foreground_mean"]
    assert mean["Dice"] > 0.99
    assert (mean["betti_matching_error"], mean["betti_false_1"], mean["betti_pred_0"], mean["betti_ref_1"]) == (
        1,
        1,
        1,
        0,
    )
    assert mean["score"] == pytest.approx(0.3 * mean["topo_score"] + 0.35 * (mean["surface_dice"] + mean["voi_score"]))
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("competition score", "topology", "surface Dice", "VOI score"))
    assert [list(row.values()) for row in rows(tmp_path / "where.csv")] == [
        ["a", "1", "hole", "false", "1", "5", "9", "13"]
    ]


def test_the_label_s_spacing_is_used_and_named(evaluate, tmp_path, capsys):
    tube = np.zeros((12, 12, 30), np.uint8)
    tube[4, 4] = 1
    write_json(tmp_path / "labels/a.json", {"spacing": [0.5, 1, 1]})
    cases = {"a": (np.roll(tube, 3, 0), tube)}
    summary = evaluate(cases, "--delineation", "--physical")
    assert summary["metric_per_case"][0]["spacing"] == [0.5, 1, 1]
    assert "(0.5, 1, 1) from the label" in capsys.readouterr().out
    in_voxels = evaluate(cases, "--delineation")["foreground_mean"]
    assert (summary["foreground_mean"]["quality"], in_voxels["quality"]) == (1, 0)
    assert summary["foreground_mean"]["score"] == in_voxels["score"]


def test_regions_and_the_ignore_label_come_from_dataset_json(evaluate, tmp_path, capsys):
    write_json(tmp_path / "dataset.json", {"labels": {"background": 0, "all": [1, 2], "core": 2, "ignore": 3}})
    label, prediction = sheet(), sheet()
    label[5], label[15:], prediction[17] = 2, 3, 2
    mean = evaluate({"a": (prediction, label)})["mean"]
    assert (mean["(1, 2)"]["Dice"], mean["2"]["Dice"], mean["2"]["n_pred"]) == (1, 0, 0)
    assert evaluate({"a": (prediction * 4, label)}) is None
    assert "does not list" in capsys.readouterr().err


def test_the_ignore_label_can_be_given_and_a_predicted_one_is_foreground(evaluate):
    label, prediction = sheet(), sheet() * 2
    label[15:], prediction[17] = 2, 1
    summary = evaluate({"a": (prediction, label)}, "--ignore-label", 2)
    assert list(summary["mean"]) == ["1"] and summary["foreground_mean"]["score"] == pytest.approx(1)


@pytest.mark.parametrize("ndim", [2, 3])
def test_empty_cases_succeed_and_an_empty_prediction_stays_in_the_mean(evaluate, ndim):
    full = sheet() if ndim == 3 else sheet()[:, 0]
    summary = evaluate({"a": (0 * full, 0 * full), "b": (0 * full, full), "c": (full, full)})
    both, missed, _ = (case["metrics"]["1"] for case in summary["metric_per_case"])
    assert (both["Dice"], both["betti_matching_error"], missed["Dice"], missed["betti_missed"]) == (None, 0, 0, 1)
    assert both.keys() == missed.keys() and both.get("score", 1) == 1
    assert summary["foreground_mean"]["Dice"] == 0.5


def test_missing_and_extra_cases_are_never_silently_dropped(evaluate, tmp_path, capsys):
    cases = {"both": (sheet(), sheet()), "unpredicted": (None, sheet()), "unlabelled": (sheet(), None)}
    assert evaluate(cases) is None
    error = capsys.readouterr().err
    assert "unpredicted" in error and "unlabelled" in error
    assert len(evaluate(cases, "--common-only")["not_scored"]) == 2
    assert "NOT SCORED (2): unpredicted.tif, unlabelled.npy" in capsys.readouterr().out
    tifffile.imwrite(tmp_path / "predictions/both.tif", sheet())
    assert evaluate(cases, "--common-only") is None
    assert "the same case" in capsys.readouterr().err


def test_names_stay_text_in_the_table_and_the_csv(evaluate, tmp_path, capsys):
    evaluate({"[red]a": (sheet(), sheet()), "=1+1": (sheet(), sheet())}, "--csv", tmp_path / "out.csv")
    assert "[red]a" in capsys.readouterr().out
    assert [row["case"] for row in rows(tmp_path / "out.csv")] == ["'=1+1", "[red]a"]


def test_an_input_is_never_written_over(evaluate, tmp_path):
    assert evaluate({"a": (sheet(), sheet())}, "--csv", tmp_path / "labels/a.tif") is None
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "labels/a.tif"), sheet())


def test_workers_give_the_same_result_and_torch_is_never_imported(evaluate, tmp_path):
    noise = np.random.default_rng(0).integers(2, size=(2, 2, 12, 12, 12), dtype=np.uint8)
    serial = evaluate({"a": noise[0], "b": noise[1, :, 0]})
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")  # found first, from this folder
    arguments = [tmp_path / "predictions", tmp_path / "labels", "--json", "parallel.json", "--workers", "2"]
    subprocess.run([sys.executable, "-m", "nnunet_topo", "evaluate", *arguments], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "parallel.json").read_text()) == serial
