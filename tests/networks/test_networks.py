import copy

import numpy as np
import pytest
import torch
from scipy import ndimage

from nnunet_topo.experiment import packaged_names, parse_experiment
from nnunet_topo.losses import Objective
from nnunet_topo.networks import cpu
from tests.networks.small import sheet_batch, small_network


def test_the_dual_head_gives_the_predictor_logits_and_spares_it_the_distance():
    network, (images, _) = small_network(), sheet_batch([0])
    output = network(images)
    assert output.logits.shape == (1, 2, 16, 16, 16) and output.distance.shape == (1, 1, 16, 16, 16)
    assert [logits.shape[2:] for logits in output.coarser_logits] == [(16, 8, 8)]
    network.decoder.deep_supervision = False
    network.distance_head.register_forward_hook(lambda *_: pytest.fail("the distance head ran"))
    assert torch.equal(network(images), output[0])


def test_the_distance_starts_where_the_tanh_has_a_gradient():
    assert not small_network()(sheet_batch([0])[0]).distance.any()


@pytest.mark.skipif(not cpu.has_fast_convolutions(), reason="the CPU path is for x86")
@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("samples", [1, 2])
@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-3), (True, 0.3)])
def test_the_fast_cpu_path_computes_the_same(ndim, samples, bf16, tolerance):
    if bf16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("this processor has no bf16")
    plain = small_network(ndim=ndim)
    fast = copy.deepcopy(plain)
    cpu.accelerate(fast, bf16=bf16)
    fast = copy.deepcopy(fast)  # the copy must run on its own weights
    assert list(fast.state_dict()) == list(plain.state_dict())
    images = torch.randn(samples, 1, *(16,) * ndim)
    results = []
    for network in (plain, fast):
        logits = network(images).logits
        assert logits.dtype == torch.float32 and logits.is_contiguous()
        logits.square().mean().backward()
        results.append((logits, torch.cat([p.grad.flatten() for p in network.parameters() if p.grad is not None])))
    for expected, found in zip(*results):
        assert (found - expected).norm() < tolerance * expected.norm()


def close_sheets(count, shape):
    """Slanted sheets two voxels thick with gaps of four, blurred and noisy."""
    generator = torch.Generator().manual_seed(count)
    z, y, x = torch.meshgrid(*map(torch.arange, shape), indexing="ij")
    offset, tilt_y, tilt_x = torch.rand(3, count, 1, 1, 1, 1, generator=generator) - 0.5
    depth = 1 - ((z + 6 * offset + 0.5 * tilt_y * y + 0.5 * tilt_x * x) % 6 - 3).abs()
    return torch.sigmoid(2 * depth) + 0.15 * torch.randn(depth.shape, generator=generator), (depth > 0).long()


@pytest.mark.parametrize("name", packaged_names())
def test_training_on_a_packaged_experiment_neither_erases_nor_fuses_sheets(name, small_vgg):
    experiment = parse_experiment({"extends": name, "loss": {"perceptual": small_vgg}}, "test")
    network = small_network(experiment.network.architecture, widths=(8, 8), passes=experiment.refinement.passes)
    objective = Objective(experiment.loss)
    optimiser = torch.optim.Adam(network.parameters(), 1e-2)
    images, labels = close_sheets(16, (12, 12, 12))
    for step in range(80):
        objective.progress = step / 80
        optimiser.zero_grad()
        objective(network(images[step % 8 :: 8]), labels[step % 8 :: 8]).backward()
        optimiser.step()
    images, labels = close_sheets(1, (32, 24, 24))
    pieces = ndimage.label(network(images)[0][0].argmax(0), np.ones((3, 3, 3)))[0]
    sheets, count = ndimage.label(labels[0, 0], np.ones((3, 3, 3)))
    votes = [np.bincount(pieces[sheets == n]) for n in range(1, count + 1) if (sheets == n).sum() > 500]
    assert len({each.argmax() for each in votes} - {0}) == len(votes) >= 4  # each sheet has a piece of its own
    assert all(each.max() > 0.85 * each.sum() for each in votes)
