"""Training and predicting through nnU-Net's own commands, on every kind of dataset."""

import csv
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile
import torch

from nnunet_topo.errors import InputError
from nnunet_topo.experiment import storage
from nnunet_topo.files import read_json
from nnunet_topo.inference import predict_distance


def rows_of(fold):
    with (fold / "topo_progress.csv").open() as file:
        return list(csv.DictReader(file))


def log_of(fold):
    return "".join(file.read_text() for file in sorted(fold.glob("training_log*")))


def test_the_plain_command_on_untouched_plans_reaches_a_checkpoint_that_predicts(lab):
    lab.use("tiny")
    plans = (lab.folder / "nnUNetPlans.json").read_bytes()
    with lab.start("nnUNetv2_train", 1, "3d_fullres", 0, "-tr", "nnUNetTrainerTopo") as process:
        assert any("Epoch 1" in line for line in process.stdout)
        process.kill()
    images, out = lab.raw / lab.dataset / "imagesTs", lab.root / "out"
    options = (
        "-f",
        0,
        "-tr",
        "nnUNetTrainerTopo",
        "-chk",
        "checkpoint_best.pth",
        "-device",
        "cpu",
        "-npp",
        0,
        "-nps",
        0,
    )
    lab.run("nnUNetv2_predict", "-i", images, "-o", out, "-d", 1, "-c", "3d_fullres", *options)
    assert lab.evaluate(out)["foreground_mean"]["Dice"] > 0.6
    assert (lab.folder / "nnUNetPlans.json").read_bytes() == plans
    saved = read_json(lab.run_folder("nnUNetPlans") / "plans.json")["configurations"]["3d_fullres"]
    assert storage.is_resolved(saved) and "crossing" in storage.from_configuration(saved, "").loss.terms()


@pytest.mark.parametrize(
    ("dataset", "configuration", "experiment", "keys"),
    [
        ("classes", "3d_fullres", "auto", ["1", "2"]),
        ("classes", "2d", "dual_head", ["1", "2"]),
        ("regions", "3d_fullres", "auto", ["(1, 2)", "2"]),
        ("regions_ignore", "3d_fullres", "auto", ["(1, 2)", "2"]),
        ("regions_ignore", "3d_fullres", "dual_head", ["(1, 2)", "2"]),
        ("colour", "2d", "auto", ["1"]),
        ("anisotropic", "3d_fullres", "dual_head", ["1"]),
        ("one_voxel", "3d_fullres", "reference_unet", ["1"]),
    ],
)
def test_every_kind_of_dataset_trains_and_predicts(lab, dataset, configuration, experiment, keys):
    lab.use(dataset).plan(extends=experiment)
    fold = lab.train(configuration=configuration, fold="all")
    assert all(np.isfinite(float(row["value/dice"])) for row in rows_of(fold))
    ours, stock = (read_json(fold / "validation" / name) for name in ("topo_summary.json", "summary.json"))
    assert list(ours["mean"]) == list(stock["mean"]) == keys
    for key in keys:
        assert ours["mean"][key]["Dice"] == pytest.approx(stock["mean"][key]["Dice"])
    scores = lab.evaluate(lab.predict("out", "--save_probabilities", configuration=configuration, fold="all"))
    assert list(scores["mean"]) == keys
    assert scores["foreground_mean"]["best_f1"] >= scores["foreground_mean"]["Dice"] - 1e-3


def test_the_cascade_trains_and_predicts(lab):
    def add_cascade(configurations):
        configurations["3d_lowres"] = configurations["3d_fullres"] | {"next_stage": "3d_cascade_fullres"}
        configurations["3d_lowres"] |= {
            "data_identifier": "nnUNetPlans_3d_lowres",
            "spacing": [1.5] * 3,
            "patch_size": [16] * 3,
        }
        configurations["3d_cascade_fullres"] = {"inherits_from": "3d_fullres", "previous_stage": "3d_lowres"}

    lab.use("sheets").edit_plans("nnUNetPlans", add_cascade)
    lab.call("nnUNetv2_preprocess", "-d", 1, "-c", "3d_lowres", "-np", 1)
    lab.plan("quick", "-c", "3d_cascade_fullres", extends="dual_head")
    lab.train(configuration="3d_lowres", fold="all")
    fold = lab.train(configuration="3d_cascade_fullres")
    coarse = lab.predict("coarse", configuration="3d_lowres", fold="all")
    fine = lab.predict("fine", "-prev_stage_predictions", coarse, configuration="3d_cascade_fullres")
    assert tifffile.imread(fine / "new.tif").shape == (20, 24, 24)
    image = lab.raw / lab.dataset / "imagesTs/new_0000.tif"
    assert predict_distance(fold.parent, image, previous_stage=coarse / "new.tif").shape == (1, 20, 24, 24)
    assert predict_distance(lab.run_folder(configuration="3d_lowres"), image, folds=["all"]).shape == (1, 20, 24, 24)


def test_each_term_and_the_topology_score_are_logged_and_choose_the_best_checkpoint(lab):
    lab.use("sheets").plan(training={"epochs": 5})
    fold = lab.train(trainer="nnUNetTrainerTopoAntiBifurcation")
    rows = rows_of(fold)
    assert [float(row["weight/bifurcation"]) for row in rows][::4] == pytest.approx([0, 0.1])
    assert rows[0]["value/bifurcation"] == ""
    parts = {"jumps": 2, "ends": 1.5, "segments": 1, "separation": 0.5}
    total = sum(weight * float(rows[-1][f"value/bifurcation.{name}"]) for name, weight in parts.items())
    assert float(rows[-1]["value/bifurcation"]) == pytest.approx(total, rel=1e-4)
    assert log_of(fold).count("Pseudo Betti F1") == log_of(fold).count("dice -0.") == 5
    assert (fold / "topo_progress.png").is_file() and (fold / "progress.png").is_file()
    best = torch.load(fold / "checkpoint_best.pth", weights_only=False)
    assert best["current_epoch"] - 1 == np.argmax([float(row["validation/running_score"]) for row in rows])


def test_a_trainer_refuses_to_run_with_its_own_term_off(lab):
    lab.use("sheets").plan("off", loss={"bifurcation": 0})
    with pytest.raises(InputError, match=r"loss\.bifurcation"):
        lab.trainer("off", trainer="nnUNetTrainerTopoAntiBifurcation")
    lab.plan("tuned", loss={"bifurcation": {"min_separation": 5}})
    term = lab.trainer("tuned", trainer="nnUNetTrainerTopoAntiBifurcation").experiment.loss.terms()["bifurcation"]
    assert term.min_separation == 5
    assert "bifurcation" not in lab.trainer("tuned").experiment.loss.terms()


def test_dual_head_plans_resume_validate_ensemble_and_survive_the_zip(lab):
    lab.use("sheets").plan(extends="dual_head", training={"epochs": 3})
    trainer = lab.trainer()
    trainer.num_epochs = 1  # stop after the first epoch, as if killed
    trainer.run_training()
    fold = lab.run_folder() / "fold_0"
    (fold / "checkpoint_final.pth").rename(fold / "checkpoint_latest.pth")
    lab.train("--c")
    assert [float(row["epoch"]) for row in rows_of(fold)] == [0, 1, 2]
    shutil.rmtree(fold / "validation")
    lab.train("--val", "--npz")
    assert len(list(fold.glob("validation/distance/*.png"))) == len(list(fold.glob("validation/*.npz"))) == 1
    assert "break_even" in read_json(fold / "validation/topo_summary.json")["foreground_mean"]
    assert not (fold.parent / "earlier_runs").exists()

    lab.train(configuration="2d")
    both = [lab.predict(name, "--save_probabilities", configuration=name) for name in ("3d_fullres", "2d")]
    lab.call("nnUNetv2_ensemble", "-i", *both, "-o", lab.root / "ensemble", "-np", 1)
    mean = sum(np.load(folder / "new.npz")["probabilities"] for folder in both)
    np.testing.assert_array_equal(tifffile.imread(lab.root / "ensemble/new.tif"), mean.argmax(0))

    model = ("-c", "3d_fullres", "-tr", "nnUNetTrainerTopo", "-p", "quick", "-f", 0)
    lab.call("nnUNetv2_export_model_to_zip", "-d", 1, "-o", lab.root / "model.zip", *model)
    shutil.rmtree(lab.results / lab.dataset)
    shutil.rmtree(lab.folder)
    lab.call("nnUNetv2_install_pretrained_model_from_zip", lab.root / "model.zip")
    again = lab.predict("installed", "--save_probabilities")
    np.testing.assert_array_equal(*(np.load(folder / "new.npz")["probabilities"] for folder in (again, both[0])))


def test_the_predicted_distance_lies_on_the_grid_of_the_files(lab):
    training = {"epochs": 2, "iterations_per_epoch": 50, "patch_size": [16, 16, 16]}
    lab.use("across_1_transposed").plan(extends="dual_head", network={"widths": [8, 8]}, training=training)
    lab.trainer().run_training()
    (field,) = predict_distance(lab.run_folder(), lab.raw / lab.dataset / "imagesTs/new_0000.tif")
    label = tifffile.imread(lab.raw / lab.dataset / "labelsTs/new.tif")
    assert field[label == 1].mean() < 0 < field[label == 0].mean()
    assert np.corrcoef(field[label < 2], label[label < 2])[0, 1] < -0.6


def test_workers_started_by_spawn_get_everything_pickled(lab):
    lab.use("one_voxel").plan()
    script = (
        "import multiprocessing; multiprocessing.set_start_method('spawn');"
        "from nnunetv2.run.run_training import get_trainer_from_args as get; import torch;"
        "get('1', '3d_fullres', 'all', 'nnUNetTrainerTopo', 'quick', device=torch.device('cpu')).run_training()"
    )
    environment = os.environ | {"nnUNet_n_proc_DA": "1"}
    output = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert output.stdout.count("Terms (value x weight)") == 2
    assert len(rows_of(lab.run_folder() / "fold_all")) == 2


def test_prediction_split_into_parts_equals_the_whole(lab):
    lab.use("sheets").plan()
    lab.trainer().run_training()
    images = lab.raw / lab.dataset / "imagesTs"
    for ending, source in (("_0000.tif", "case_1_0000.tif"), (".json", "case_1.json")):
        shutil.copy(images.with_name("imagesTr") / source, images / f"other{ending}")
    whole = lab.predict("whole", "--disable_tta")
    for part, name in enumerate(["new.tif", "other.tif"]):
        (file,) = lab.predict(f"part_{part}", "--disable_tta", "-num_parts", 2, "-part_id", part).glob("*.tif")
        np.testing.assert_array_equal(tifffile.imread(file), tifffile.imread(whole / name))
