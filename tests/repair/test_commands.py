import json

import numpy as np
import pytest
import tifffile

from nnunet_topo.commands.main import main
from nnunet_topo.datasets.mask_formats import ending_of
from nnunet_topo.datasets.masks import read_mask
from nnunet_topo.files import write_json
from nnunet_topo.repair.recipe import read_recipe
from nnunet_topo.repair.tuning import dice_loss, holds_across_cases


def command(*arguments):
    return main([*map(str, arguments), "--workers", "1"])


def write_cases(folder, defects=True):
    """Lines with a faint stretch and a speck, laid out as nnU-Net saves a 2D prediction."""
    for kind in ("predictions", "labels"):
        (folder / kind).mkdir(parents=True)
    for case in range(4):
        label = np.zeros((40, 50), np.uint8)
        label[10 + case : 14 + case] = 1
        probability = 0.95 * label.astype(np.float32)
        if defects:
            probability[:, 20:25] *= 0.2
            probability[30, 5 + case] = 0.95
        tifffile.imwrite(folder / f"labels/{case}.tif", label)
        tifffile.imwrite(folder / f"predictions/{case}.tif", (probability > 0.5).astype(np.uint8))
        np.savez(folder / f"predictions/{case}.npz", probabilities=np.stack([1 - probability, probability])[:, None])
    return folder / "predictions", folder / "labels"


def chosen(path):
    return [name for name, _ in read_recipe(path).labels[1].chosen()]


def test_a_tuned_recipe_mends_the_predictions_and_leaves_them_as_they_are(tmp_path, capsys):
    predictions, labels = write_cases(tmp_path)
    recipe, before = tmp_path / "recipe.yaml", (predictions / "0.tif").read_bytes()
    assert command("tune-repair", predictions, labels, "-o", recipe) == 0
    assert chosen(recipe) == ["borrow_topology", "drop_specks"]
    assert "betti_matching_error: 2 -> 1" in recipe.read_text()
    assert command("repair", predictions, tmp_path / "out", "--recipe", recipe) == 0
    assert command("evaluate", tmp_path / "out", labels, "--json", tmp_path / "s.json") == 0
    assert json.loads((tmp_path / "s.json").read_text())["foreground_mean"]["betti_matching_error"] == 0

    assert command("repair", predictions, predictions / ".", "--recipe", recipe) == 1
    assert (predictions / "0.tif").read_bytes() == before
    (predictions / "2.npz").unlink()
    assert command("repair", predictions, tmp_path / "again", "--recipe", recipe) == 1
    assert "2.npz" in capsys.readouterr().err


def test_doing_nothing_is_an_answer(tmp_path):
    assert command("tune-repair", *write_cases(tmp_path, defects=False), "-o", tmp_path / "recipe.yaml") == 0
    assert chosen(tmp_path / "recipe.yaml") == []


def test_the_dice_guard_stops_a_step_that_wins_by_erasing(tmp_path):
    predictions, labels = write_cases(tmp_path, defects=False)
    for file in predictions.glob("*.npz"):
        file.unlink()
        shredded = tifffile.imread(file.with_suffix(".tif")) * (np.arange(50) % 6 < 3)
        tifffile.imwrite(file.with_suffix(".tif"), shredded.astype(np.uint8))
    for limit, expected in ((0.01, []), (1, ["drop_specks"])):
        command("tune-repair", predictions, labels, "-o", tmp_path / "recipe.yaml", "--max-dice-loss", limit)
        assert chosen(tmp_path / "recipe.yaml") == expected


@pytest.mark.parametrize(
    ("gains", "holds"), [([3, 1, 0], True), ([9, 0, 0], False), ([9, 9, -1, -1], False), ([1], True)]
)
def test_a_gain_must_hold_across_cases(gains, holds):
    assert holds_across_cases(np.array(gains)) == holds


def test_gains_in_dice_do_not_pay_for_a_ruined_case():
    evenly, unevenly = dice_loss(np.full(4, 0.6), np.array([[0.59, 0.59, 0.59, 0.59], [0.7, 0.7, 0.7, 0.4]]))
    assert (evenly, unevenly) == pytest.approx((0.01, 0.1))


def test_classes_never_overwrite_one_another(tmp_path):
    labels = np.ones((9, 9, 9), np.uint8)
    labels[2, 2, 2], labels[6, 6, 6] = 2, 0
    np.save(tmp_path / "case.npy", labels)
    (tmp_path / "recipe.yaml").write_text("format: 1\nlabels:\n  1:\n    fill_cavities: {size: 5}\n")
    assert command("repair", tmp_path / "case.npy", tmp_path / "out", "--recipe", tmp_path / "recipe.yaml") == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out/case.npy"), np.maximum(labels, 1))


@pytest.mark.parametrize(
    ("steps", "words"),
    [("drop_speck: {size: 3}", "Did you mean 'drop_specks'"), ("drop_specks: {size: 3, sise: 1}", "'size'")],
)
def test_a_bad_recipe_gets_the_key_and_the_fix(tmp_path, capsys, steps, words):
    (tmp_path / "recipe.yaml").write_text(f"format: 1\nlabels: {{1: {{{steps}}}}}")
    assert command("repair", tmp_path, tmp_path / "out", "--recipe", tmp_path / "recipe.yaml") == 1
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("folder", ["2d", "3d", "3d/three_slices"])
def test_each_file_keeps_its_format_geometry_and_sidecar(shared, tmp_path, folder):
    write_json(tmp_path / "recipe.yaml", {"format": 1, "labels": {"1": {"drop_specks": {"size": 1}}}})
    for file in filter(ending_of, (shared / "masks" / folder).iterdir()):
        assert command("repair", file, tmp_path / "out", "--recipe", tmp_path / "recipe.yaml") == 0, file.name
        before, after = read_mask(file), read_mask(tmp_path / "out" / file.name)
        np.testing.assert_array_equal(after.labels, before.labels, file.name)
        np.testing.assert_array_equal(after.direction, before.direction, file.name)
        assert (after.spacing, after.white, after.stored_shape) == (
            before.spacing,
            before.white,
            before.stored_shape,
        ), file.name
