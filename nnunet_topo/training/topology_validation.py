"""A topological score for each epoch's validation."""

import time

import numpy as np
import torch
from torch import Tensor

from nnunet_topo.losses.batch import Convention
from nnunet_topo.topology import betti_matching

_SIDE = {2: 256, 3: 64}
_MOST_TILES = 64


class TopologyValidation:
    """Keeps a central tile of the validation samples, and matches as many of them as a time budget allows."""

    def __init__(self, convention: Convention) -> None:
        self.convention = convention
        self._tiles: list[Tensor] = []
        # Load the compiled code now, so that it does not use up the first epoch's budget.
        betti_matching(*np.random.default_rng(0).random((2, 8, 8, 8)) < 0.5)

    def observe(self, logits: Tensor, labels: Tensor) -> None:
        if len(self._tiles) >= _MOST_TILES:
            return
        side = _SIDE[logits.ndim - 2]
        tile = (slice(None), slice(None), *(slice(max(n - side, 0) // 2, (n + side) // 2) for n in logits.shape[2:]))
        logits = logits[tile]
        truth, known = self.convention.encode(labels[tile], logits.shape[1])
        if self.convention.regions:
            predicted = logits > 0
        else:
            predicted, truth = (logits == logits.amax(1, keepdim=True))[:, 1:], truth[:, 1:]
        self._tiles += torch.stack([predicted * known, truth], 2).bool().flatten(0, 1).cpu().unbind()

    def betti_f1(self, seconds: float) -> float | None:
        """2 × matched / (predicted + labelled) features, over one tile at least. None if no tile had any."""
        deadline = time.monotonic() + seconds
        matched = features = 0
        for tile in self._tiles:
            if features and time.monotonic() > deadline:
                break
            matching = betti_matching(*tile.numpy())
            matched += sum(matching.matched)
            features += sum(matching.predicted) + sum(matching.labelled)
        self._tiles = []
        return 2 * matched / features if features else None
