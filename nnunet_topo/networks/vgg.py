"""The first layers of an ImageNet VGG, frozen, as a feature extractor for grey images."""

import pickle
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from nnunet_topo.errors import InputError
from nnunet_topo.experiment.record import vgg_layers

_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class VggFeatures(nn.Module):
    """Maps images (N, 1, H, W) from 0 to 1 to the activations after `layers`, and stops at the last of them."""

    def __init__(self, backbone: str, layers: Sequence[str], file: str | None) -> None:
        from torchvision.models import vgg  # slow to import, and only this term needs it

        super().__init__()
        with torch.device("meta"):
            features = getattr(vgg, backbone)().features
        _load(features, Path(file) if file else _downloaded(backbone), backbone)
        names = vgg_layers(backbone)
        activations = [index for index, module in enumerate(features) if isinstance(module, nn.ReLU)]
        self.taps = sorted({activations[names.index(layer)] for layer in layers})
        self.features = features[: self.taps[-1] + 1].to(memory_format=torch.channels_last).requires_grad_(False)
        for module in self.features:
            if isinstance(module, nn.MaxPool2d):
                module.ceil_mode = True  # so that a slice only a few voxels high keeps a row
        self.mean = nn.Buffer(torch.tensor(_IMAGENET_MEAN).view(3, 1, 1))
        self.deviation = nn.Buffer(torch.tensor(_IMAGENET_DEVIATION).view(3, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        x = ((images - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)
        found = []
        for index, module in enumerate(self.features):
            x = module(x)
            if index in self.taps:
                found.append(x)
        return found


def _downloaded(backbone: str) -> Path:
    """torchvision's ImageNet weights, from the Hugging Face hub or its cache."""
    from huggingface_hub import hf_hub_download

    repository = f"timm/{backbone}.tv_in1k"
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"loss.perceptual: the weights {repository} are not cached and could not be downloaded "
            f"({type(error).__name__}). Fetch torchvision's {backbone} weights elsewhere, and name the file "
            "in loss.perceptual.file."
        ) from None


def _load(features: nn.Module, path: Path, backbone: str) -> None:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        stored = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        own = {
            key.removeprefix("features."): x.float().clone() for key, x in stored.items() if key.startswith("features.")
        }
        features.load_state_dict(own, assign=True)
    except FileNotFoundError:
        raise InputError(f"loss.perceptual.file: {path} does not exist.") from None
    except (OSError, EOFError, RuntimeError, AttributeError, KeyError, pickle.UnpicklingError, SafetensorError):
        raise InputError(
            f"loss.perceptual: {path} is damaged, or is not a state dict of torchvision's {backbone}. "
            "Replace the file, or set loss.perceptual.backbone to the network that it holds."
        ) from None
