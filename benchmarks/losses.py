"""The loss terms on one CPU thread: `topology` beside pooling, the sheet objective beside clDice, each alone."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from monai.losses import SoftclDiceLoss
from torch import Tensor
from torch.nn import functional

from benchmarks.common import RESULTS, best_seconds
from nnunet_topo.datasets.synthetic import scroll_sheets
from nnunet_topo.experiment import parse_experiment
from nnunet_topo.experiment.record import Loss
from nnunet_topo.files import write_json
from nnunet_topo.losses import Objective
from nnunet_topo.networks.output import NetworkOutput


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


def cost(loss: Callable[[Tensor], Tensor], shape: tuple[int, ...], repeats: int) -> dict[str, float]:
    """Seconds for forward and backward, and the MiB that forward keeps for backward."""
    logits, kept = torch.randn(1, 2, *shape, requires_grad=True), {}

    def keep(x: Tensor) -> Tensor:
        kept[x.untyped_storage().data_ptr()] = x.untyped_storage().nbytes()
        return x

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x):
        loss(logits)
    return {"seconds": best_seconds(lambda: loss(logits).backward(), repeats), "kept_mib": sum(kept.values()) / 2**20}


def beside_cldice() -> dict[str, dict[str, float]]:
    labels = labels_of((96, 96, 96), 1)
    experiment = parse_experiment({"extends": "topology_preserving", "loss": {"bifurcation": 0.1}}, "benchmark")
    objective, cldice = Objective(experiment.loss), SoftclDiceLoss(3, softmax=True, to_onehot_y=True)
    return {
        "topology_preserving with bifurcation": cost(lambda x: objective(x, labels), (96, 96, 96), 5),
        "MONAI's clDice": cost(lambda x: cldice(x, labels), (96, 96, 96), 1),
    }


def by_term() -> dict[str, list[float]]:
    """Each term alone, in nanoseconds a voxel, on a patch and on one with ten times the voxels."""
    results: dict[str, list[float]] = {}
    for shape in ((64, 64, 64), (128, 144, 144)):
        labels, logits = labels_of(shape, 1), torch.randn(1, 2, *shape, requires_grad=True)
        output = NetworkOutput(logits, distance=logits[:, 1:])
        for name in sorted(Loss.model_fields.keys() - {"perceptual"}):
            step = partial(lambda *inputs, term: term(*inputs).backward(), output, labels, term=Objective({name: 1}))
            results.setdefault(name, []).append(round(best_seconds(step, 2) / labels.numel() * 1e9, 1))
    return results


def main() -> None:
    torch.set_num_threads(1)
    results = {f"topology, {element}": topology_seconds(element) for element in ("anisotropic", "isotropic")}
    results |= {"beside clDice": beside_cldice(), "ns a voxel, at one and ten times the size": by_term()}
    print(results)
    write_json(RESULTS / "losses.json", results)


if __name__ == "__main__":
    main()
