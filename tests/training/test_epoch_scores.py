import pytest
import torch

from nnunet_topo.losses.batch import Convention
from nnunet_topo.training.epoch_log import EpochLog
from nnunet_topo.training.topology_validation import TopologyValidation
from tests.losses.shapes import labels_of, logits_of, sheets, with_defect


def betti_f1(mask, labels, seconds=60):
    validation = TopologyValidation(Convention(False, 2, False, False))
    validation.observe(torch.cat([logits_of(mask), logits_of(sheets())]), labels.expand(2, *labels.shape[1:]))
    return validation.betti_f1(seconds)


def test_the_epoch_score_pools_features_over_the_tiles_that_time_allows():
    hole, labels = with_defect("hole", 1), labels_of(sheets())
    assert betti_f1(sheets(), labels) == 1
    assert betti_f1(hole, labels) == pytest.approx(8 / 9)
    assert betti_f1(hole, labels, seconds=0) == pytest.approx(4 / 5)
    assert betti_f1(with_defect("empty", 1), labels, seconds=0) == 0
    assert betti_f1(hole, torch.full_like(labels, 2)) is None


def test_an_empty_prediction_cannot_be_best_and_topology_can_outweigh_dice(tmp_path):
    log = EpochLog(tmp_path / "log.csv", 0)
    assert log.add(0, {}, dice=0.05, betti_f1=0.0)
    assert not log.add(1, {}, dice=0.0, betti_f1=1.0)
    log = EpochLog(tmp_path / "log.csv", 0)
    log.add(0, {"value/dice": -0.5, "weight/dice": 1}, dice=0.80, betti_f1=0.3)
    assert log.add(1, {}, dice=0.78, betti_f1=0.6)
    log.save(plot_now=False)
    assert EpochLog(tmp_path / "log.csv", 2).rows == log.rows
    assert not EpochLog(tmp_path / "log.csv", 2).add(2, {}, dice=0.82, betti_f1=0.1)
