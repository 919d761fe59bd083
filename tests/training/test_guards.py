"""Nothing that a user trained is lost, and nothing broken is saved."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile
import torch
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

from nnunet_topo.errors import InputError
from nnunet_topo.experiment import storage
from nnunet_topo.files import read_json, write_json
from nnunet_topo.planning import auto
from tests.lab import QUICK


def checkpoint(path):
    return torch.load(path, weights_only=False)


KILLED_IN_THE_SECOND_SAVE = """
import os, sys, torch
from nnunetv2.run.run_training import get_trainer_from_args
save, saved = torch.save, []
def save_then_tear(content, file):
    save(content, file)
    saved.extend([file] * ("latest" in file))
    if len(saved) == 2:
        os.truncate(file, 100)
        os._exit(9)
torch.save = save_then_tear
trainer = get_trainer_from_args("1", "3d_fullres", 0, "nnUNetTrainerTopo", "quick", device=torch.device("cpu"))
trainer.save_every = 1
trainer.run_training()
"""


def test_a_run_killed_while_saving_resumes(lab):
    lab.use("sheets").plan(training={"epochs": 4})
    assert subprocess.run([sys.executable, "-c", KILLED_IN_THE_SECOND_SAVE], capture_output=True).returncode == 9
    assert checkpoint(lab.run_folder() / "fold_0/checkpoint_latest.pth")["current_epoch"] == 1
    fold = lab.train("--c")
    assert not list(fold.glob(".*"))
    assert len(checkpoint(fold / "checkpoint_final.pth")["logging"]["train_losses"]) == 4
    assert [line.split(",")[0] for line in (fold / "topo_progress.csv").read_text().split()] == ["epoch", *"0123"]


def test_training_a_finished_fold_again_keeps_the_old_model(lab):
    lab.use("sheets").plan()
    fold = lab.train()
    old = (fold / "checkpoint_final.pth").read_bytes()
    lab.trainer().on_train_start()  # started again, and killed at once
    assert not list(fold.glob("checkpoint*"))  # so a later --c cannot mix the two runs
    kept = fold.parent / "earlier_runs/1"
    assert (kept / "fold_0/checkpoint_final.pth").read_bytes() == old
    assert (kept / "fold_0/validation/summary.json").is_file()
    predictor = nnUNetPredictor(device=torch.device("cpu"))
    predictor.initialize_from_trained_model_folder(str(kept), None)
    assert len(predictor.list_of_parameters) == 1
    lab.train()
    lab.train()
    assert sorted(path.name for path in kept.parent.iterdir()) == ["1", "2"]


def test_a_nan_in_an_image_stops_training_and_names_the_case(lab):
    lab.use("sheets")
    path = lab.raw / lab.dataset / "imagesTr/case_3_0000.tif"
    image = tifffile.imread(path).astype(np.float32)
    image[5, 5, 5] = np.nan
    tifffile.imwrite(path, image)
    lab.call("nnUNetv2_preprocess", "-d", 1, "-c", "3d_fullres", "-np", 1)
    lab.plan(training={"iterations_per_epoch": 30})
    with pytest.raises(InputError, match="case_3 holds NaN"):
        lab.train(fold="all")
    assert not list(lab.run_folder().glob("*/checkpoint*"))


def test_weights_that_diverged_are_not_saved(lab):
    lab.use("sheets").plan(training={"learning_rate": 1e38})
    with pytest.raises(FloatingPointError, match="learning_rate"):
        lab.train()
    assert not list(lab.run_folder().glob("*/checkpoint*"))


@pytest.mark.parametrize("rule", ["topology", "dice"])
def test_a_wholly_ignored_validation_epoch_carries_the_last_dice(lab, rule):
    lab.use("sheets").plan(training={"epochs": 3, "best_checkpoint": rule})
    trainer = lab.trainer()
    step = trainer.validation_step

    def ignored_in_epoch_1(batch):
        if trainer.current_epoch == 1:
            batch["target"][0].fill_(2)
        return step(batch)

    trainer.validation_step = ignored_in_epoch_1
    trainer.run_training()
    log = checkpoint(lab.run_folder() / "fold_0/checkpoint_final.pth")["logging"]
    assert log["mean_fg_dice"][1] == log["mean_fg_dice"][0] != log["mean_fg_dice"][2]
    assert len(log["ema_fg_dice"]) == 3 and np.isfinite(log["ema_fg_dice"]).all()
    assert "nan" not in (lab.run_folder() / "fold_0/topo_progress.csv").read_text()


def test_a_run_keeps_its_experiment_when_auto_changes(lab, monkeypatch):
    by_hand = {"network": {"widths": [4, 8]}, "training": QUICK}
    lab.use("sheets").edit_plans("nnUNetPlans", lambda each: each["3d_fullres"].update({storage.KEY: by_hand}))
    first = lab.trainer("nnUNetPlans")
    first.run_training()
    assert first.network.encoder.output_channels == [4, 8]
    monkeypatch.setattr(auto, "rules", lambda *_: ({"extends": None, "loss": {"tversky": 1}}, []))
    assert lab.trainer("nnUNetPlans", fold=1).experiment == first.experiment
    assert list(lab.trainer("nnUNetPlans", "2d").experiment.loss.terms()) == ["tversky"]


def test_other_plans_under_the_name_of_a_trained_run_are_refused(lab):
    lab.use("sheets").plan()
    lab.trainer().run_training()
    saved = (lab.run_folder() / "plans.json").read_bytes()
    lab.edit_plans("quick", lambda each: each["3d_fullres"].update(batch_size=3))
    assert lab.trainer().configuration_manager.batch_size == 3
    (lab.folder / "quick.json").unlink()
    lab.plan(loss={"topology": 3})
    for options in ((), ("--c",), ("--val",)):
        with pytest.raises(InputError, match="another topo_experiment"):
            lab.train(*options)
    assert (lab.run_folder() / "plans.json").read_bytes() == saved
    write_json(lab.folder / "quick.json", read_json(lab.run_folder() / "plans.json"))
    assert lab.trainer().experiment.loss.topology.weight != 3


def test_a_stock_checkpoint_is_loaded_where_shapes_allow_and_else_refused(lab):
    lab.use("sheets").plan(training={"learning_rate": 1e-30})
    stock = lab.trainer(trainer="nnUNetTrainer")
    stock.initialize()
    path = lab.root / "stock.pth"
    stock.save_checkpoint(str(path))
    ours = checkpoint(lab.train("-pretrained_weights", path) / "checkpoint_final.pth")["network_weights"]
    key = "encoder.stages.0.0.convs.0.conv.weight"
    torch.testing.assert_close(ours[key], checkpoint(path)["network_weights"][key])
    lab.plan("dual", extends="dual_head")
    with pytest.raises(AssertionError, match=r"encoder\.stem"):
        lab.train("-pretrained_weights", path, plans="dual")


def test_an_edit_of_the_stored_network_is_not_silently_ignored(lab):
    lab.use("sheets").plan()
    lab.edit_plans("quick", lambda each: each["3d_fullres"][storage.KEY]["network"].update(widths=[8, 16]))
    with pytest.raises(InputError, match="run nnunet-topo plan again"):
        lab.trainer()


@pytest.mark.parametrize(("least_dice", "weight"), [(0.99, 0), (0.01, 0.5)])
def test_terms_wait_for_a_network_that_has_learnt_too_little(lab, least_dice, weight):
    lab.use("sheets").plan(training={"epochs": 3, "least_dice": least_dice})
    trainer = lab.trainer()
    trainer.run_training()
    assert trainer.objective.weights["stray"] == weight
