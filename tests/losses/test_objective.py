import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from nnunet_topo.errors import InputError
from nnunet_topo.losses import Objective, morphology
from tests.losses.shapes import labels_of, logits_of, sheets, with_defect


def test_the_loss_is_the_weighted_sum_of_the_logged_values():
    objective = Objective(
        {"dice": 1, "surface": 0.3, "topology": {0: 0, 1: 2}, "connectivity": 0.5, "bifurcation": 0.2}
    )
    objective.progress = 0.25
    loss = objective(logits_of(with_defect("hole", 3)), labels_of(sheets()))
    assert objective.weights["topology"] == 0.5
    torch.testing.assert_close(loss, sum(weight * objective.values[name] for name, weight in objective.weights.items()))


def test_a_loss_whose_weights_are_all_still_zero_can_be_differentiated():
    objective, logits = Objective({"dice": {0.5: 0, 1: 1}}), logits_of(sheets()).requires_grad_()
    objective.progress = 0
    objective(logits, labels_of(sheets())).backward()
    assert not logits.grad.any()


def test_tversky_charges_a_miss_beta_and_an_extra_voxel_alpha():
    label, objective = sheets(), Objective({"tversky": {"weight": 1, "alpha": 0.4, "beta": 0.6}})
    total = label.sum().item()
    missed = objective(logits_of(with_defect("hole", 3), 40), labels_of(label))
    extra = objective(logits_of(with_defect("bridge", 3), 40), labels_of(label))
    assert missed.item() == pytest.approx(0.6 * 18 / (total - 18 + 0.6 * 18 + 1), rel=1e-3)
    assert extra.item() == pytest.approx(0.4 * 27 / (total + 0.4 * 27 + 1), rel=1e-3)


def test_the_middle_of_a_thick_sheet_is_a_surface():
    label = torch.zeros(24, 24, 24, dtype=torch.bool)
    label[6:15] = True
    logits = logits_of(label).requires_grad_()
    Objective({"medial_recall": 1})(logits, labels_of(label)).backward()
    expected = torch.zeros_like(label)
    expected[9:12] = True
    assert torch.equal(logits.grad[0, 1] != 0, expected)


@given(seed=st.integers(0, 1000), ndim=st.sampled_from([2, 3]))
def test_worst_neighbour_is_dice_and_cross_entropy_of_the_replaced_logits(seed, ndim):
    rng = np.random.default_rng(seed)
    logits, labels = rng.normal(size=(3, *(6,) * ndim)), rng.integers(4, size=(6,) * ndim)
    replaced = [
        np.where(
            labels == value,
            ndimage.minimum_filter(np.where(labels == value, z, 99), 3, mode="nearest"),
            ndimage.maximum_filter(np.where((labels != value) & (labels != 3), z, -99), 3, mode="nearest"),
        )
        for value, z in enumerate(logits)
    ]
    labels = torch.tensor(labels)[None, None]
    value = Objective({"worst_neighbour": 1}, ignore_label=3)(torch.tensor(logits)[None], labels)
    expected = Objective({"dice": 1, "cross_entropy": 1}, ignore_label=3)(
        torch.tensor(np.array(replaced))[None], labels
    )
    assert value.item() == pytest.approx(expected.item(), abs=1e-4)


@pytest.mark.parametrize("element", ["anisotropic", "isotropic"])
@pytest.mark.parametrize("ndim", [2, 3])
def test_the_topology_map_is_its_formula(element, ndim):
    rng = np.random.default_rng(0)
    p, y = rng.random((10,) * ndim), (rng.random((10,) * ndim) < 0.4).astype(float)
    shapes = np.ones((1, ndim), int) if element == "isotropic" else np.eye(ndim, dtype=int)

    def filled(x):
        closings = [
            ndimage.grey_closing(np.pad(x, 7), 1 + (size - 1) * shape) for size in (3, 5, 7) for shape in shapes
        ]
        return np.mean(closings, axis=0)[(slice(7, -7),) * ndim] - x

    of_prediction = 0.75 * filled(p) * y + 0.25 * filled(1 - p) * (1 - y)
    of_label = 0.75 * filled(1 - y) * (1 - p) + 0.25 * filled(y) * p
    objective = Objective({"topology": {"weight": 1, "element": element}})
    found = objective.emphasis_map(torch.tensor(np.log([1 - p, p]))[None], torch.tensor(y)[None, None])
    np.testing.assert_allclose(found[0, 0], (of_prediction + of_label) / 2, atol=0.003)


@given(seed=st.integers(0, 1000), ndim=st.sampled_from([2, 3]), limit=st.integers(1, 11))
def test_the_byte_distance_is_the_clipped_euclidean_distance(seed, ndim, limit):
    mask = np.random.default_rng(seed).random((14,) * ndim) < 0.005
    mask[(0,) * ndim] = True
    found = morphology.distance_to(torch.tensor(mask, dtype=torch.uint8)[None, None], limit)[0, 0]
    np.testing.assert_allclose(found, np.minimum(ndimage.distance_transform_edt(~mask), limit), atol=1e-5)


@given(seed=st.integers(0, 1000), length=st.integers(1, 16))
def test_the_run_maximum_stays_within_each_run(seed, length):
    rng = np.random.default_rng(seed)
    mask, x = rng.random(length) < 0.8, rng.integers(256, size=length)
    runs, count = ndimage.label(mask)
    expected = np.array([0, *ndimage.maximum(x, runs, range(1, count + 1))])[runs]
    found = morphology.run_maximum(*(torch.tensor(a, dtype=torch.uint8)[None, None] for a in (x, mask)), 2, 15)
    np.testing.assert_array_equal(found[0, 0], expected)


def test_supervision_depth_caps_the_scales():
    for depth, expected in ((None, [True, True, True, False]), (2, [True, True, False, False])):
        outputs = [torch.zeros(1, 2, n, n, requires_grad=True) for n in (32, 16, 8, 4)]
        Objective({"cross_entropy": 1, "topology": 1}, supervision_depth=depth)(
            outputs, labels_of(sheets(2))
        ).backward()
        assert [output.grad is not None for output in outputs] == expected


def test_mistakes_are_named():
    logits, labels = logits_of(sheets()), labels_of(sheets())
    with pytest.raises(InputError, match="Did you mean 'topology'"):
        Objective({"topolgy": 1})
    with pytest.raises(InputError, match="labels have shape"):
        Objective({"dice": 1})(logits, labels[:, 0])
    with pytest.raises(InputError, match="regions=True"):
        Objective({"dice": 1})(logits[:, 1:], labels)
    with pytest.raises(InputError, match="dual-head"):
        Objective({"distance": 1})(logits, labels)
    with pytest.raises(RuntimeError, match="neither the ignore label"):
        Objective({"dice": 1})(logits, 2 * labels)


@pytest.mark.parametrize("ndim", [2, 3])
def test_crossing_forgives_a_shift_of_one_voxel_but_no_pinhole_in_the_shifted_sheet(ndim):
    label = torch.zeros((12,) * ndim, dtype=torch.bool)
    label[5] = True
    pierced = label.roll(1, 0)
    pierced[(6,) * ndim] = False
    values = [
        Objective({"crossing": 1})(logits_of(mask, 40), labels_of(label)).item()
        for mask in (label.roll(1, 0), pierced, label.roll(2, 0))
    ]
    assert values == pytest.approx([0, (3 / 12) ** (ndim - 1), 1], abs=1e-6)


@given(seed=st.integers(0, 1000), ndim=st.sampled_from([2, 3]), window=st.sampled_from([3, 5]))
def test_stray_is_its_formula(seed, ndim, window):
    rng = np.random.default_rng(seed)
    p, y = rng.random((9,) * ndim), rng.random((9,) * ndim) < 0.04
    apart = ~ndimage.maximum_filter(y, 3)
    expected = (ndimage.maximum_filter(p * apart, window) * apart).sum() / max(y.sum(), 0.02 * y.size)
    objective = Objective({"stray": {"weight": 1, "window": window}})
    found = objective(torch.tensor(np.log([1 - p, p]))[None], torch.tensor(y)[None, None])
    assert found.item() == pytest.approx(expected, rel=1e-4)
