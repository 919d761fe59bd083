"""Stopping a run before it saves NaN weights."""

from collections.abc import Mapping
from typing import Any

import torch

from nnunet_topo.errors import InputError


def check_images(batch: Mapping[str, Any]) -> None:
    cases = sorted({str(key) for key, image in zip(batch["keys"], batch["data"]) if not image.isfinite().all()})
    if cases:
        raise InputError(
            f"The image of {', '.join(cases)} holds NaN or infinite values after preprocessing. "
            "Mend the raw file, preprocess again and resume with --c. No checkpoint was harmed."
        )


def check_weights(network: torch.nn.Module) -> None:
    if not torch.stack([weight.isfinite().all() for weight in network.parameters()]).all():
        raise FloatingPointError(
            "The weights became NaN or infinite and were not saved. "
            "Lower training.learning_rate or the largest loss weight."
        )
