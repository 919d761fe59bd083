"""The contract that every term keeps (docs/losses.md)."""

import copy
from functools import cache

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from nnunet_topo.experiment.record import Loss
from nnunet_topo.losses import Objective
from nnunet_topo.losses.batch import Batch, Convention
from nnunet_topo.losses.regression import signed_distance
from nnunet_topo.networks.output import NetworkOutput
from tests.losses.shapes import labels_of, logits_of, sheets, with_defect

EVERY = ["hole", "break", "bridge", "speck", "empty", "fused"]
DETECTS = {
    "dice": EVERY,
    "cross_entropy": EVERY,
    "tversky": EVERY,
    "surface": EVERY,
    "boundary": ["hole", "break", "bridge", "empty", "fused"],
    "topology": EVERY,
    "connectivity": ["hole", "break"],
    "bifurcation": ["hole", "break", "bridge", "speck", "fused"],
    "distance": EVERY,
    "distance_gradient": EVERY,
    "perceptual": EVERY,
    "medial_recall": ["hole", "break", "empty"],
    "worst_neighbour": EVERY,
    "crossing": ["hole", "break", "empty"],
    "stray": ["speck"],
}
terms = pytest.mark.parametrize("term", DETECTS)
# VGG has no notion of unknown voxels; tests/losses/test_perceptual.py has what holds for it at their edge.
local_terms = pytest.mark.parametrize("term", [term for term in DETECTS if term != "perceptual"])
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


TERM_OPTIONS = {}


@pytest.fixture(autouse=True, scope="module")
def offline_vgg(small_vgg):
    TERM_OPTIONS["perceptual"] = small_vgg | {"share": 1}


@cache
def objective_of(term, **options):
    return Objective({term: {"weight": 1, **TERM_OPTIONS.get(term, {})}}, **options)


def field_of(mask):
    convention = Convention(False, None, False, False)
    return signed_distance(Batch(logits_of(mask), *convention.encode(labels_of(mask), 2), convention))


def evaluate(term, logits, labels, distance=None, **options):
    """The value, and the gradient on what the term reads: the distance if it is a regression, else the logits."""
    logits = logits.clone().requires_grad_()
    structures = logits if options.get("regions") else logits[:, 1:]
    distance = (-structures.detach().tanh() if distance is None else distance).clone().requires_grad_()
    torch.manual_seed(0)  # for the slices of the perceptual term
    objective = objective_of(term, **options)
    value = (objective if logits.is_cpu else copy.deepcopy(objective))(NetworkOutput(logits, distance=distance), labels)
    return value.detach(), torch.autograd.grad(value, distance if term.startswith("distance") else logits)[0]


def test_every_term_is_held_to_the_contract():
    assert DETECTS.keys() == Loss.model_fields.keys()


@terms
@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("slanted", [False, True])
def test_defects_raise_the_value_and_the_gradient_points_at_the_label(term, ndim, slanted):
    label = sheets(ndim, slanted)
    perfect, _ = evaluate(term, logits_of(label), labels_of(label), field_of(label))
    for defect in DETECTS[term]:
        for size in [1] if defect in ("empty", "fused") else [1, 3, 6, 12]:
            mask = with_defect(defect, size, ndim, slanted)
            value, gradient = evaluate(term, logits_of(mask), labels_of(label), field_of(mask))
            assert value > perfect, (defect, size)
            if term.startswith("distance"):
                assert (gradient * (field_of(label) - field_of(mask))).sum() < 0, (defect, size)
            elif term == "perceptual":  # features mix neighbours, so only the sum points at the label
                assert ((gradient[0, 0] - gradient[0, 1]) * (label.float() - mask.float())).sum() > 0, (defect, size)
            else:
                downhill = (gradient[0, 0] - gradient[0, 1]) * (label.float() * 2 - 1)
                assert downhill.min() >= -1e-9, (defect, size)
                assert downhill[mask != label].sum() > 0, (defect, size)


@terms
@given(seed=st.integers(0, 2**20), ndim=st.sampled_from([2, 3]), density=st.floats(0.05, 0.9), flips=st.floats(0, 1))
def test_no_prediction_beats_the_label(term, seed, ndim, density, flips):
    generator = torch.Generator().manual_seed(seed)
    label = torch.rand((7,) * ndim, generator=generator) < density
    other = label ^ (torch.rand(label.shape, generator=generator) < flips)
    least, _ = evaluate(term, logits_of(label, 30), labels_of(label), field_of(label))
    value, _ = evaluate(term, logits_of(other, 30), labels_of(label), field_of(other))
    assert value >= least - 1e-6


def random_batch(seed, ndim, regions, channels=3):
    """Logits, blocky labels whose ignore label is `channels`, and where they are ignored."""
    generator = torch.Generator().manual_seed(seed)
    coarse = torch.randint(channels + 1, (2, 1, *(4,) * ndim), generator=generator)
    labels = torch.nn.functional.interpolate(coarse.float(), scale_factor=3).long()
    ignored = labels == channels
    if regions:
        labels = torch.cat([(labels > 0) & ~ignored, labels == 1, labels == 2, ignored], 1)
    return 3 * torch.randn(2, channels, *labels.shape[2:], generator=generator), labels, ignored


@terms
@given(seed=st.integers(0, 2**20), ndim=st.sampled_from([2, 3]), regions=st.booleans(), batch_dice=st.booleans())
def test_ignored_logits_change_nothing(term, seed, ndim, regions, batch_dice):
    logits, labels, ignored = random_batch(seed, ndim, regions)
    options = {"ignore_label": 3, "regions": regions, "batch_dice": batch_dice}
    value, gradient = evaluate(term, logits, labels, **options)
    other_value, other_gradient = evaluate(term, torch.where(ignored, -7 * logits, logits), labels, **options)
    assert value == other_value
    assert torch.equal(gradient, other_gradient)
    assert not (gradient * ignored).any()
    assert gradient.any()


@local_terms
@pytest.mark.parametrize("slanted", [False, True])
def test_an_ignored_margin_is_like_the_border_of_the_patch(term, slanted):
    label, mask = sheets(3, slanted), with_defect("hole", 3, 3, slanted) | with_defect("bridge", 1, 3, slanted)
    mask &= with_defect("hole", 3, 3, slanted)
    labels = labels_of(label).clone()
    labels[..., 20:] = 2
    value, gradient = evaluate(term, logits_of(mask), labels, ignore_label=2)
    cut_value, cut_gradient = evaluate(term, logits_of(mask)[..., :20], labels[..., :20], ignore_label=2)
    torch.testing.assert_close(value, cut_value)
    torch.testing.assert_close(gradient[..., :20], cut_gradient, rtol=1e-4, atol=1e-9)


@local_terms
def test_a_sheet_does_not_end_where_the_label_is_ignored(term):
    """Flat sheets are the same at every place along axis 2, so the gradient must be too, right up to the edge."""
    labels = labels_of(sheets()).clone()
    labels[..., 20:] = 2
    _, gradient = evaluate(term, logits_of(sheets().roll(1, 0)), labels, ignore_label=2)
    profile = gradient[0, -1].sum(1)[:, :20]
    if term in (
        "worst_neighbour",
        "crossing",
        "stray",
    ):  # ties send the gradient one voxel along, which piles it up at the last one
        profile = profile[:, 1:-1]
    assert profile.abs().sum() > 0
    torch.testing.assert_close(profile, profile[:, 8:9].expand_as(profile), rtol=1e-4, atol=1e-9)


@terms
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("fill", [0, 1, 2], ids=["empty", "full", "ignored"])
def test_degenerate_patches_in_half_precision(term, device, dtype, fill):
    logits = torch.randn(2, 2, 12, 12, 12, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    labels = torch.full((2, 1, 12, 12, 12), fill, device=device)
    with torch.autocast(device, dtype):
        value, gradient = evaluate(term, logits, labels, ignore_label=2)
    assert value.abs() < 100
    assert gradient.abs().max() < 1


@terms
def test_extreme_fp16_logits_on_a_full_patch_stay_close_to_fp32(term):
    signs = torch.rand(64, 64, 64, generator=torch.Generator().manual_seed(0)) < 0.9
    logits, labels = logits_of(signs, 120), labels_of(torch.ones_like(signs))
    value, gradient = evaluate(term, logits.half(), labels)
    assert value.isfinite() and gradient.isfinite().all()
    torch.testing.assert_close(value, evaluate(term, logits, labels)[0], rtol=1e-3, atol=1e-4)


@terms
def test_logits_that_overflowed_raise_nothing_so_that_the_step_can_be_skipped(term):
    logits, labels, _ = random_batch(0, 3, False)
    assert evaluate(term, logits * torch.inf - torch.inf, labels, ignore_label=3)[0].isnan()


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.count = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.count += 1
        return func(*args, **(kwargs or {}))


@terms
@pytest.mark.parametrize("regions", [False, True])
def test_no_value_is_read_back_from_the_device(term, regions):
    """Tensors on the meta device have no values, so whatever would wait for a GPU raises here."""
    logits, labels, _ = random_batch(0, 3, regions)
    value, gradient = evaluate(term, logits.to("meta"), labels.to("meta"), ignore_label=3, regions=regions)
    assert value.is_meta and gradient.is_meta


@terms
def test_a_term_at_weight_zero_is_not_computed(term):
    logits, labels, _ = random_batch(0, 3, False)
    output = NetworkOutput(logits, distance=logits[:, 1:])
    other = "dice" if term != "dice" else "tversky"

    def operations(weights, progress):
        objective = Objective({other: 1, **weights}, ignore_label=3)
        objective.progress = progress
        with Operations() as seen:
            objective(output, labels)
        return seen.count

    ramp = {term: {"weight": {0.5: 0, 1: 1}, **TERM_OPTIONS.get(term, {})}}
    assert operations({term: 0}, 1) == operations(ramp, 0.4) == operations({}, 1) < operations(ramp, 0.6)
