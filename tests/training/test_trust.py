"""Our terms never enforce what padding and interpolation did to a label."""

import numpy as np
import pytest
import torch
from batchgeneratorsv2.transforms.spatial.spatial import SpatialTransform

from nnunet_topo.topology import betti_numbers


def transformed(trainer, label, size):
    """One training sample that is sure to be rotated and scaled: its label and its trust mask."""
    transforms = trainer.get_training_transforms([size] * 3, (-0.5, 0.5), [[1] * 3], (0, 1, 2), False)
    (spatial,) = (step for step in transforms.transforms if isinstance(step, SpatialTransform))
    spatial.p_rotation = spatial.p_scaling = 1
    target, trusted = transforms(image=label[None].float(), segmentation=label[None].short())["segmentation"]
    return target[0].numpy() > 0, trusted[0].numpy()


@pytest.mark.parametrize("inverted", [False, True], ids=["sheet", "gap"])
def test_holes_torn_by_augmentation_are_not_trusted(lab, inverted):
    lab.use("sheets").plan()
    trainer = lab.trainer()
    thin = torch.zeros(64, 64, 64, dtype=torch.bool)
    thin[32] = True
    torn = 0
    for _ in range(6):
        target, trusted = transformed(trainer, thin ^ inverted, 24)
        sheet = target ^ inverted
        torn += betti_numbers(sheet)[1]
        assert betti_numbers(sheet | ~trusted) == (1, 0, 0)
        assert trusted[sheet].all() and trusted.mean() > 0.85
    assert torn > 10


def test_thick_labels_are_trusted_and_padding_is_not(lab):
    lab.use("classes").plan()
    label = torch.zeros(64, 64, 64)
    label[31:34] = 1
    assert transformed(lab.trainer(), label, 24)[1].all()
    lab.plan("wide", loss={"dice": 0, "cross_entropy": 0}, training={"patch_size": [32, 32, 32]})
    trainer = lab.trainer("wide")
    trainer.on_train_start()
    batch = next(trainer.dataloader_val)
    is_padding = batch["data"] == 0
    assert is_padding.any() and torch.equal(batch["target"][-1], ~is_padding)

    logits = torch.zeros(2, 3, 32, 32, 32, requires_grad=True)
    trainer.objective.progress = 1
    trainer.loss([logits], batch["target"]).backward()
    assert logits.grad.any() and not (logits.grad * ~batch["target"][-1]).any()


def test_sheets_lost_in_preprocessing_are_not_trusted(lab):
    lab.use("one_voxel").plan(training={"patch_size": [12, 12, 12]})
    trainer = lab.trainer(fold="all")
    trainer.initialize()
    for _ in range(2):  # computed, then cached
        cases = trainer.get_tr_and_val_datasets()[0]
        assert cases.load_case("case_1")[1].shape[0] == 1
        segmentation = torch.from_numpy(cases.load_case("case_0")[1][:]).short()
        sample = trainer.get_validation_transforms([[1] * 3])(image=segmentation[:1].float(), segmentation=segmentation)
        target, trusted = (each[0].numpy() for each in sample["segmentation"])
        z, y, _ = np.indices((24, 24, 24))
        was_sheet = ((z + y // 5) % 8 == 0).reshape(12, 2, 12, 2, 12, 2).any((1, 3, 5))
        lost = (was_sheet & (target == 0))[1:-1]
        assert lost.any() and not trusted[1:-1][lost].any()
        assert trusted[~was_sheet].all()
