import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnunet_topo.experiment import load_experiment, parse_experiment, storage
from nnunet_topo.files import read_json
from nnunet_topo.planning import geometry
from nnunet_topo.planning.auto import rules
from nnunet_topo.planning.damage import Damage
from nnunet_topo.planning.fingerprint import Fingerprint

STOCK_TERMS = {"dice", "cross_entropy"}
NO_DAMAGE = Damage(crops_changed=0, betti_change=0)


def chosen(ndim=3, scales=(), content=None, **measures):
    found = Fingerprint(
        **{"thickness": 2, "extent": 500, "foreground_share": 0.1} | measures,
        **{"cases": 5, "crops": 24, "gap": 9, "normal_share": [1 / ndim] * ndim, "thin_axis": None, "tiny_share": 0},
        resampling=NO_DAMAGE,
        augmentation=NO_DAMAGE,
        supervision={str(i): Damage(crops_changed=1, betti_change=change) for i, change in enumerate(scales)},
    )
    return parse_experiment(content or {}, "test", lambda: rules(found, ndim)[0])


@given(
    ndim=st.sampled_from([2, 3]),
    thickness=st.none() | st.floats(1, 40),
    extent=st.floats(0.1, 1e5),
    share=st.floats(0, 1),
)
def test_every_choice_keeps_the_stock_terms_and_spares_thin_labels_the_worst_neighbour(ndim, thickness, extent, share):
    loss = chosen(ndim, thickness=thickness, extent=extent, foreground_share=share).loss
    assert loss.terms().keys() >= STOCK_TERMS
    if "worst_neighbour" in loss.terms():
        assert thickness >= 2.5 and "crossing" in loss.terms()


def test_the_packaged_file_is_the_choice_for_thin_dense_labels():
    assert chosen() == load_experiment("auto")


def test_sparse_labels_get_less_recall_and_ruined_scales_no_supervision():
    assert chosen(foreground_share=0.01).loss.crossing.weight[0.3] == chosen().loss.crossing.weight[0.3] / 2
    assert chosen(scales=[0.1, 0.4, 3, 0.2]).training.supervision_depth == 3
    assert chosen(scales=[0.1, 0.4]).training.supervision_depth is None


def test_a_user_s_keys_beat_the_rules_and_other_experiments_ignore_them():
    loss = chosen(2, thickness=6, content={"loss": {"worst_neighbour": 0, "crossing": 3}}).loss
    assert "worst_neighbour" not in loss.terms()
    assert (loss.crossing.weight, loss.crossing.window) == (3, 5)
    assert chosen(thickness=6, content={"extends": "thin_manifold"}) == load_experiment("thin_manifold")


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize(
    ("radii", "stretch", "are_blobs"),
    [([2, 2], 1, True), ([9], 1, True), ([1.5, 2, 3, 8], 1, True), ([4], 2, True), ([2], 99, False), ([4], 99, False)],
    ids=["lesions", "organ", "mixed sizes", "oval", "thin vessel", "thick vessel"],
)
def test_blobs_get_the_stock_terms_and_vessels_do_not(ndim, radii, stretch, are_blobs):
    along, *across = np.indices((64,) + (20,) * (ndim - 1))
    distance = np.sqrt(((along - 32) / stretch) ** 2 + sum((axis - 10) ** 2 for axis in across))
    mask = np.concatenate([distance <= radius for radius in radii], axis=1)
    extent = geometry.typical_extent([(mask, np.ones_like(mask))])
    assert (chosen(ndim, thickness=4, extent=extent).loss.terms().keys() == STOCK_TERMS) == are_blobs


def test_each_configuration_gets_its_own_choice_and_the_log_gives_the_reason(lab):
    lab.use("across_1_plain").plan()
    planned = read_json(lab.folder / "quick.json")["configurations"]
    losses = {name: storage.from_configuration(each, name).loss for name, each in planned.items()}
    assert (losses["2d"].stray.window, losses["3d_fullres"].stray.window) == (5, 3)
    assert lab.plan() == 0  # the same file again is no other experiment
    trainer = lab.trainer()
    assert trainer.experiment.loss == lab.trainer("nnUNetPlans").experiment.loss == losses["3d_fullres"]
    trainer.on_train_start()
    (log,) = (lab.run_folder() / "fold_0").glob("training_log*")
    assert re.search(r"auto: thickness [\d.]+ leaves a middle", log.read_text())
