"""What only a GPU can show. Run with `pytest -k cuda`."""

import numpy as np
import pytest
import torch

from nnunet_topo.losses import Objective
from tests.networks.small import sheet_batch, small_network
from tests.networks.test_engines import EVERY_TERM, gradients

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize("compiled", ["false", "true"])
@pytest.mark.parametrize(
    ("experiment", "trainer"), [("auto", "nnUNetTrainerTopo"), ("dual_head", "nnUNetTrainerTopoRefine")]
)
def test_the_stock_commands_train_in_fp16_and_predict(lab, monkeypatch, compiled, experiment, trainer):
    monkeypatch.setenv("nnUNet_compile", compiled)
    lab.use("sheets").plan(extends=experiment, training={"epochs": 3, "iterations_per_epoch": 40})
    model = ("-tr", trainer, "-p", "quick")
    log = lab.run("nnUNetv2_train", 1, "3d_fullres", 0, *model)
    assert "Using device: cuda" in log and ("Using torch.compile" in log) == (compiled == "true")
    images = lab.raw / lab.dataset / "imagesTs"
    lab.run("nnUNetv2_predict", "-i", images, "-o", "out", "-d", 1, "-c", "3d_fullres", "-f", 0, *model)
    assert lab.evaluate(lab.root / "out")["foreground_mean"]["Dice"] > 0.6


def test_every_term_in_fp16_agrees_with_the_cpu_and_waits_for_nothing():
    results = []
    for device in ("cpu", "cuda"):
        network, objective = small_network().to(device), Objective(EVERY_TERM, ignore_label=2)
        images, labels = (x.to(device) for x in sheet_batch([0, 1]))
        with torch.autocast("cuda", enabled=device == "cuda"):
            output = network(images)
            torch.cuda.set_sync_debug_mode("error")
            try:
                loss = objective(output, labels)
                loss.backward()
            finally:
                torch.cuda.set_sync_debug_mode("default")
        results.append((loss.item(), gradients(network).cpu()))
    assert results[1][0] == pytest.approx(results[0][0], rel=0.02)
    assert np.corrcoef(results[0][1], results[1][1])[0, 1] > 0.95


def test_the_terms_of_auto_take_less_memory_than_two_feature_maps_of_the_planned_network():
    logits = torch.randn(2, 2, 128, 128, 128, device="cuda", dtype=torch.float16, requires_grad=True)
    labels = torch.randint(3, (2, 1, 128, 128, 128), device="cuda", dtype=torch.int16)
    terms = ("dice", "cross_entropy", "worst_neighbour", "crossing", "stray", "topology")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    Objective(dict.fromkeys(terms, 1), ignore_label=2)(logits, labels).backward()
    assert torch.cuda.max_memory_allocated() - before < 2 * (2 * 32 * 128**3 * 4)
