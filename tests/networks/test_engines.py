"""The dual head and its objective under `torch.compile` and DDP. nnU-Net itself runs those only on CUDA."""

import shutil

import pytest
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from nnunet_topo.experiment.record import Loss
from nnunet_topo.losses import Objective
from nnunet_topo.training.epoch_log import SOFT_DICE, EpochLog
from tests.networks.small import sheet_batch, small_network

EVERY_TERM = dict.fromkeys(sorted(Loss.model_fields.keys() - {"perceptual"}), 1)  # that one draws random slices


def gradients(network):
    return torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in network.parameters()])


@pytest.mark.parametrize(
    ("backend", "terms", "shape", "passes"),
    [
        ("aot_eager", EVERY_TERM, (16, 16, 16), 1),
        ("aot_eager", {"dice": 1, "surface": 1}, (16, 16), 2),
        pytest.param(
            "inductor",
            {"dice": 1, "connectivity": 1, "distance": 1},
            (16, 16),
            1,
            marks=pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler"),
        ),
    ],
)
def test_a_compiled_step_equals_an_eager_one(backend, terms, shape, passes):
    torch.compiler.reset()  # or the shapes of the case before would make these dynamic
    images, labels = (x if len(shape) == 3 else x[..., 8] for x in sheet_batch([0, 1]))
    results = []
    for is_compiled in (False, True):
        network, objective = (
            small_network(widths=(4, 4), ndim=len(shape), passes=passes),
            Objective(terms, ignore_label=2),
        )
        step = torch.compile(network, backend=backend, fullgraph=True) if is_compiled else network
        loss = (torch.compile(objective, backend=backend, fullgraph=True) if is_compiled else objective)(
            step(images), labels
        )
        loss.backward()
        results.append((loss, gradients(network)))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


def test_a_compiled_objective_follows_its_schedule_without_compiling_again():
    torch.compiler.reset()
    labels, logits = sheet_batch([0])[1], torch.randn(1, 2, 16, 16, 16)
    objective = Objective({"dice": 1, "stray": {0: 1, 1: 3}}, ignore_label=2)
    compiled = torch.compile(objective, backend="eager", fullgraph=True)
    for progress in (0, 0.3, 0.6):
        objective.progress = progress
        with torch.compiler.set_stance("fail_on_recompile" if progress else "default"):
            torch.testing.assert_close(compiled(logits, labels), objective(logits, labels))


DDP_CASES = [
    (EVERY_TERM, 1),
    ({"dice": 1, "distance": 0}, 1),
    ({"tversky": 1}, 1),
    ({"dice": 1, "distance": {0.5: 0, 1: 1}}, 1),
    ({"dice": 1, "topology": 1}, 3),
]


def two_steps(terms, samples, ddp, passes=1):
    """The second step is the one that DDP refuses if a parameter went without a gradient in the first."""
    network = small_network(passes=passes)
    model = DistributedDataParallel(network) if ddp else network
    objective = Objective(terms, ignore_label=2, batch_dice=True, ddp=ddp)
    images, labels = sheet_batch(samples)
    for progress in (0, 1):
        objective.progress = progress
        network.zero_grad()
        objective(model(images), labels).backward()
    return gradients(network)


def rank(number, folder):
    distributed.init_process_group("gloo", init_method=f"file://{folder}/store", rank=number, world_size=2)
    torch.save([two_steps(terms, [number], True, passes) for terms, passes in DDP_CASES], folder / f"{number}.pt")
    log = EpochLog(folder / "log.csv", 0)
    log.add(0, {SOFT_DICE: 0.2 + number}, 0.5, None)
    assert log.last_soft_dice() == 0.2  # so that every rank holds the same terms back
    distributed.destroy_process_group()


def test_two_gloo_ranks_give_the_gradients_of_one_with_the_whole_batch(tmp_path):
    torch.multiprocessing.spawn(rank, (tmp_path,), nprocs=2)
    expected = [two_steps(terms, [0, 1], False, passes) for terms, passes in DDP_CASES]
    for number in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{number}.pt"), expected, rtol=1e-3, atol=1e-4)
