"""The perceptual term and refinement through the stock commands."""

import re
import shutil

import numpy as np
import pytest
import torch
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

from nnunet_topo.errors import InputError
from nnunet_topo.inference import predict_distance

REFINE = "nnUNetTrainerTopoRefine"


def test_the_paper_s_experiment_trains_and_then_predicts_without_vgg(lab, vgg19_file):
    shutil.copy(vgg19_file, lab.root / "vgg.pth")
    lab.use("colour").plan(extends="mosinska2018", loss={"perceptual": {"file": "vgg.pth"}})  # beside the YAML file
    fold = lab.train(configuration="2d", fold="all")
    checkpoint = torch.load(fold / "checkpoint_final.pth", weights_only=False)
    assert "exp_avg" in checkpoint["optimizer_state"]["state"][0]
    assert (fold / "checkpoint_final.pth").stat().st_size < 1e6
    (lab.root / "vgg.pth").unlink()
    assert (lab.predict("out", configuration="2d", fold="all") / "case_2.png").is_file()
    lab.train("--val", configuration="2d", fold="all")
    with pytest.raises(InputError, match=r"vgg\.pth does not exist"):
        lab.train(configuration="2d", fold="all")
    assert (fold / "checkpoint_final.pth").is_file()


def test_a_resumed_run_continues_at_the_right_number_of_passes(lab):
    lab.use("sheets").plan(extends="dual_head", training={"epochs": 3})
    trainer = lab.trainer(trainer=REFINE)
    trainer.initialize()
    trainer.save_every, seen = 1, []
    trainer.network.register_forward_pre_hook(lambda network, _: seen.append(network.passes))
    end_epoch = trainer.on_epoch_end

    def interrupt():
        end_epoch()
        raise KeyboardInterrupt

    trainer.on_epoch_end = interrupt
    with pytest.raises(KeyboardInterrupt):
        trainer.run_training()
    assert seen == [1, 3, 1, 1, 1, 1]  # the end is rehearsed at once, so that it cannot run out of memory later
    assert not next(trainer.network.parameters())[:, 1:].any()
    fold = lab.train("--c", trainer=REFINE)
    log = "".join(file.read_text() for file in sorted(fold.glob("training_log*"), key=lambda f: f.stat().st_mtime))
    assert re.findall(r"Refinement passes: (\d)", log) == ["1", "2", "3"]
    assert predict_distance(fold.parent, lab.raw / lab.dataset / "imagesTs/new_0000.tif").shape == (1, 20, 24, 24)


@pytest.mark.parametrize("dataset", ["classes", "regions"])
def test_the_stock_predictor_refines_as_often_as_the_user_says(lab, monkeypatch, dataset):
    lab.use(dataset).plan(training={"learning_rate": 0.1})
    run = lab.train(trainer=REFINE).parent
    image, outputs = torch.randn(1, 1, 16, 16, 16), []
    for passes in (None, 1, 4):
        monkeypatch.setenv("nnUNet_topo_passes", str(passes or ""))
        predictor = nnUNetPredictor(device=torch.device("cpu"))
        predictor.initialize_from_trained_model_folder(str(run), [0])
        feedback = torch.zeros(1, 2, 16, 16, 16)
        for _ in range(passes or 3):
            logits = predictor.network.network(torch.cat([image, feedback], 1))
            feedback = logits.sigmoid() if dataset == "regions" else logits.softmax(1)[:, 1:]
        torch.testing.assert_close(predictor.network(image), logits)
        outputs.append(
            np.load(lab.predict(f"out{passes}", "--save_probabilities", trainer=REFINE) / "new.npz")["probabilities"]
        )
    assert not np.allclose(outputs[0], outputs[1], atol=1e-3)


def test_the_refining_trainer_refuses_one_pass(lab):
    lab.use("sheets").plan(refinement={"passes": 1})
    with pytest.raises(InputError, match=r"refinement\.passes"):
        lab.trainer(trainer=REFINE)
