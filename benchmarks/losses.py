"""The loss terms on one CPU thread: `topology` beside pooling, and `auto` within a training step."""

import numpy as np
import torch
from dynamic_network_architectures.architectures.unet import PlainConvUNet
from nnunetv2.training.loss.compound_losses import DC_and_CE_loss
from nnunetv2.training.loss.deep_supervision import DeepSupervisionWrapper
from nnunetv2.training.loss.dice import MemoryEfficientSoftDiceLoss
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.common import RESULTS, best_seconds
from nnunet_topo.datasets.synthetic import scroll_sheets
from nnunet_topo.experiment import load_experiment
from nnunet_topo.files import write_json
from nnunet_topo.losses import Objective
from nnunet_topo.networks import cpu

PATCH = (56, 56, 72)  # what nnU-Net plans for Dataset502, with the network in `planned_network`


def labels_of(shape: tuple[int, int, int], samples: int) -> Tensor:
    return torch.tensor(np.stack([scroll_sheets(shape, seed)[1] == 1 for seed in range(samples)]))[:, None].long()


def pooled_topology(logits: Tensor, labels: Tensor, element: str) -> Tensor:
    """The same closings and openings through `max_pool3d`. As in our term, they carry no gradient."""
    shapes = np.ones((1, 3), int) if element == "isotropic" else np.eye(3, dtype=int)
    kernels = [(1 + (size - 1) * shape).tolist() for size in (3, 5, 7) for shape in shapes]

    def filled(x: Tensor) -> Tensor:
        def dilated(x: Tensor, kernel: list[int]) -> Tensor:
            return functional.max_pool3d(x, kernel, 1, [size // 2 for size in kernel])

        return sum(-dilated(-dilated(x, kernel), kernel) for kernel in kernels) / len(kernels) - x

    p, y = logits.detach().softmax(1)[:, 1:], labels.float()
    weights = 0.75 * y * (filled(p) + filled(1 - y) * (1 - p)) + 0.25 * (1 - y) * (filled(1 - p) + filled(y) * p)
    return (weights[:, 0] / 2 * functional.cross_entropy(logits, labels[:, 0], reduction="none")).sum() / y.sum()


def topology_seconds(element: str) -> dict[str, float]:
    labels = labels_of((96, 96, 96), 1)
    logits = torch.randn(1, 2, 96, 96, 96, requires_grad=True)
    objective = Objective({"topology": {"weight": 1, "element": element}})
    ours = best_seconds(lambda: objective(logits, labels).backward(), 10)
    pooled = best_seconds(lambda: pooled_topology(logits, labels, element).backward(), 1)
    return {"ours": ours, "max_pool3d": pooled, "ratio": pooled / ours}


def planned_network() -> nn.Module:
    return PlainConvUNet(
        *(1, 4, [32, 64, 128, 256], nn.Conv3d, 3, [1, 2, 2, 2], 2, 2, 2, True, nn.InstanceNorm3d, {"affine": True}),
        nonlin=nn.LeakyReLU,
        nonlin_kwargs={"inplace": True},
        deep_supervision=True,
    )


def step_seconds() -> dict[str, float]:
    """The network and the losses are timed apart, since a step's noise would hide the difference."""
    images, labels, network = torch.randn(2, 1, *PATCH), labels_of(PATCH, 2), planned_network()

    def step() -> None:
        sum(output.mean() for output in network(images)).backward()

    seconds = {"network, as nnU-Net runs it": best_seconds(step, 1)}
    cpu.accelerate(network, bf16=cpu.has_bf16())
    seconds["network"] = best_seconds(step, 2)
    outputs = [output.detach().requires_grad_() for output in network(images)]
    targets = [functional.interpolate(labels.float(), output.shape[2:], mode="nearest-exact") for output in outputs]
    one_scale = DC_and_CE_loss({"do_bg": False, "ddp": False}, {}, dice_class=MemoryEfficientSoftDiceLoss)
    stock = DeepSupervisionWrapper(one_scale, [2 / 3, 1 / 3, 0])
    seconds["nnU-Net's loss"] = best_seconds(lambda: stock(outputs, targets).backward())
    for name in ("auto", "topology_preserving"):
        objective, trusted = Objective(load_experiment(name).loss), torch.ones_like(labels, dtype=torch.bool)
        seconds[name] = best_seconds(
            lambda objective=objective, trusted=trusted: objective(outputs, labels, trusted).backward()
        )
    return seconds | {"share of auto": seconds["auto"] / seconds["network"], "bf16": cpu.has_bf16()}


def main() -> None:
    torch.set_num_threads(1)
    results = {f"topology, {element}": topology_seconds(element) for element in ("anisotropic", "isotropic")}
    results["step"] = step_seconds()
    for name, figures in results.items():
        print(name, {key: round(value, 3) for key, value in figures.items()})
    write_json(RESULTS / "losses.json", results)


if __name__ == "__main__":
    main()
