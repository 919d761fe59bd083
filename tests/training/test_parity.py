"""Our trainer against nnU-Net's, and the training path against the predictor's."""

import pytest
import torch
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

from tests.lab import TRAINERS


@pytest.mark.parametrize(
    ("dataset", "configuration"),
    [("sheets", "3d_fullres"), ("classes", "2d"), ("regions", "3d_fullres"), ("regions_ignore", "2d")],
)
@pytest.mark.parametrize("widths", [[4, 8, 8], [4, 4, 8, 8]])
def test_stock_at_full_precision_has_the_loss_and_gradients_of_nnunet(lab, dataset, configuration, widths):
    lab.use(dataset).plan(extends="stock", network={"widths": widths}, training={"precision": "full"})
    ours, stock = (lab.trainer("quick", configuration, name) for name in ("nnUNetTrainerTopo", "nnUNetTrainer"))
    for trainer in (ours, stock):
        trainer.on_train_start()
        trainer.on_train_epoch_start()
    stock.network.load_state_dict(ours.network.state_dict())
    batch = next(stock.dataloader_train)
    assert ours.train_step(batch)["loss"] == pytest.approx(stock.train_step(batch)["loss"], abs=1e-6)
    for mine, theirs in zip(ours.network.parameters(), stock.network.parameters(), strict=True):
        gradients = (torch.zeros_like(p) if p.grad is None else p.grad for p in (mine, theirs))
        torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("experiment", ["auto", "dual_head"])
def test_the_predictor_builds_the_network_that_was_trained(lab, trainer, experiment, small_vgg):
    lab.use("sheets").plan(extends=experiment, training={"epochs": 1}, loss={"perceptual": small_vgg})
    training = lab.trainer(trainer=trainer)
    training.run_training()
    predictor = nnUNetPredictor(device=torch.device("cpu"))
    predictor.initialize_from_trained_model_folder(training.output_folder_base, [0])
    assert list(predictor.network.state_dict()) == list(training.network.state_dict())
    image = torch.randn(1, 1, 16, 16, 16)
    torch.testing.assert_close(predictor.network(image), training.network(image)[0])


def test_a_seed_repeats_a_run(lab):
    lab.use("sheets")
    weights = []
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        lab.plan(name, training={"seed": seed, "epochs": 1})
        trainer = lab.trainer(name)
        trainer.run_training()
        weights.append(next(trainer.network.parameters()))
    assert torch.equal(weights[0], weights[1]) and not torch.equal(weights[0], weights[2])
