"""The cost of the perceptual term on one CPU thread. VGG19's weights are random here, which takes the same time."""

import tempfile
import time
from pathlib import Path

import torch
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
from torch import Tensor
from torchvision.models import vgg

from benchmarks.common import RESULTS, best_seconds
from benchmarks.losses import labels_of
from nnunet_topo.files import read_json, write_json
from nnunet_topo.losses import Objective
from nnunet_topo.networks import cpu

PLANS = Path(__file__).resolve().parents[1] / "plans/nnUNetResEncUNetMPlans.json"


def plain_way(features: torch.nn.Sequential, logits: Tensor, labels: Tensor) -> Tensor:
    """All of VGG's features, in fp32, on both p and y."""
    p, y, loss = logits.softmax(1)[:, 1:].expand(-1, 3, -1, -1), labels.float().expand(-1, 3, -1, -1), 0
    for index, module in enumerate(features):
        p, y = module(p), module(y)
        loss = loss + (p - y).square().mean() if index in (3, 8, 17) else loss
    return loss


def main() -> None:
    torch.set_num_threads(1)
    features = vgg.make_layers(vgg.cfgs["E"]).requires_grad_(False)
    with tempfile.NamedTemporaryFile(suffix=".pth") as file:
        torch.save(features.state_dict(prefix="features."), file.name)
        default, every_image = (
            Objective({"perceptual": {"weight": 1, "file": file.name, "share": s}}) for s in (None, 1)
        )
    labels, logits = labels_of((128, 128, 4), 1).movedim(-1, 0)[:, 0], torch.randn(4, 2, 128, 128, requires_grad=True)
    results = {
        "2D, the plain way": best_seconds(lambda: plain_way(features, logits, labels).backward(), 2),
        "2D, default": best_seconds(lambda: default(logits, labels).backward(), 2),
        "2D, every image": best_seconds(lambda: every_image(logits, labels).backward(), 2),
    }
    labels, logits = labels_of((128, 128, 128), 1), torch.randn(1, 2, 128, 128, 128, requires_grad=True)
    results["3D, default"] = best_seconds(lambda: default(logits, labels).backward(), 1)
    architecture = read_json(PLANS)["configurations"]["3d_fullres"]["architecture"]
    network = get_network_from_plans(*architecture.values(), 1, 2, deep_supervision=False)
    cpu.accelerate(network, bf16=cpu.has_bf16())
    start = time.process_time()
    network(torch.randn(1, 1, 128, 128, 128)).mean().backward()
    results["3D, ResEnc M"] = time.process_time() - start
    print(results)
    write_json(RESULTS / "perceptual.json", results)


if __name__ == "__main__":
    main()
