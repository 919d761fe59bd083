"""The weighted sum of the terms."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nnunet_topo.errors import InputError
from nnunet_topo.experiment import parse_loss
from nnunet_topo.experiment.record import Loss
from nnunet_topo.experiment.schedule import weight_at
from nnunet_topo.losses import bifurcation, emphasis, overlap, regression, stock, weakest
from nnunet_topo.losses.batch import Batch, Convention
from nnunet_topo.losses.perceptual import PerceptualTerm
from nnunet_topo.networks.output import NetworkOutput, as_output

_DEEPLY_SUPERVISED = {"dice": stock.dice, "cross_entropy": stock.cross_entropy}
_REGRESSION = {"distance": regression.distance, "distance_gradient": regression.distance_gradient}


class Objective(nn.Module):
    """A loss for any PyTorch loop: `Objective({"dice": 1, "topology": 0.5})(logits, labels)`.

    Args:
        terms: The `loss` section of an experiment. Terms that it leaves out are off.
        ignore_label: The label value that is neither rewarded nor punished.
        regions: The logits are independent sigmoids and the labels have a 0/1 channel for each,
            followed by the ignore mask if `ignore_label` is set. Otherwise the logits go through a
            softmax, channel 0 is the background, and the labels have one channel of class indices.
        batch_dice: Pool overlap scores over the batch instead of scoring each sample.
        ddp: Pool over the ranks of `torch.distributed`, and give unused outputs a zero gradient.
        supervision_depth: Supervise at most this many scales.
        full_precision: Keep the `perceptual` term in fp32 on a CPU that has bf16.

    Attributes:
        progress: The fraction of training done, for scheduled weights. Set it as training goes.
        values: The unweighted, detached value of each term in the last call, for its last pass.
        overlap: The numerator and denominator of that pass's soft Dice, over all samples and classes.
    """

    def __init__(
        self,
        terms: Mapping[str, Any] | Loss,
        *,
        ignore_label: int | None = None,
        regions: bool = False,
        batch_dice: bool = False,
        ddp: bool = False,
        supervision_depth: int | None = None,
        full_precision: bool = False,
    ) -> None:
        super().__init__()
        self.terms = terms if isinstance(terms, Loss) else parse_loss(terms)
        self.convention = Convention(regions, ignore_label, batch_dice, ddp)
        self.supervision_depth = supervision_depth
        self.values: dict[str, Tensor] = {}
        self.overlap = torch.zeros(2)
        self._scalar_terms: dict[str, Callable[[Batch], Tensor]] = {
            "tversky": partial(overlap.tversky, options=self.terms.tversky),
            "surface": overlap.surface,
            "boundary": partial(overlap.boundary, options=self.terms.boundary),
            "medial_recall": overlap.medial_recall,
            "worst_neighbour": weakest.worst_neighbour,
            "crossing": partial(weakest.crossing, options=self.terms.crossing),
            "stray": partial(weakest.stray, options=self.terms.stray),
        }
        if "perceptual" in self.terms.terms():
            self._scalar_terms["perceptual"] = PerceptualTerm(self.terms.perceptual, allow_bf16=not full_precision)
        self.progress = 1.0

    @property
    def progress(self) -> float:
        return self._progress

    @progress.setter
    def progress(self, fraction: float) -> None:
        self._progress = fraction
        self.weights = {name: weight_at(term.weight, fraction) for name, term in self.terms.terms().items()}
        # As tensors, since `torch.compile` would compile again for each new float.
        self._active = {name: torch.tensor(float(weight)) for name, weight in self.weights.items() if weight}

    def forward(
        self, output: Tensor | Sequence[Tensor] | NetworkOutput, labels: Tensor, trusted: Tensor | None = None
    ) -> Tensor:
        """Return the loss; over refinement passes, Σ k·Lᵏ / Σ k.

        Args:
            output: Logits (B, C, *spatial); a list of them from fine to coarse; or a `NetworkOutput`.
            labels: (B, 1, *spatial) at full resolution, or see `regions`.
            trusted: A 0/1 mask (B, 1, *spatial). All terms but `dice` and `cross_entropy` ignore what lies outside.
        """
        output = as_output(output)
        last = self._batch(output.logits, labels)
        losses = [self._loss(each, last.with_logits(each.logits), labels, trusted) for each in output.earlier_passes]
        losses.append(self._loss(output, last, labels, trusted))
        p = last.p.detach()
        self.overlap = torch.stack([2 * (p * last.y).sum(), p.sum() + last.y.sum()])
        total = len(losses) * (len(losses) + 1) / 2
        return torch.stack([k / total * loss for k, loss in enumerate(losses, 1)]).sum()

    def _loss(self, output: NetworkOutput, whole: Batch, labels: Tensor, trusted: Tensor | None) -> Tensor:
        batch = whole if trusted is None else whole.restricted(trusted)
        values = self._supervised_values(whole, output.coarser_logits, labels)
        values |= {name: term(batch) for name, term in self._scalar_terms.items() if name in self._active}
        values |= self._regression_values(batch, output.distance)
        maps = self._emphasis_maps(batch)
        parts = [self._active[name] * value for name, value in values.items()]
        if self.convention.ddp or not (values or maps):
            # An empty sum gives a zero gradient to outputs that no term reads, which DDP demands.
            outputs = (output.logits, *output.coarser_logits, output.distance)
            parts += [x[:0].sum().float() for x in outputs if x is not None]
        if maps:
            parts.append(emphasis.emphasised(batch, _weighted_sum(maps, self._active)))
        with torch.no_grad():
            values |= {name: emphasis.emphasised(batch, x) for name, x in maps.items()}
        self.values = {name: value.detach() for name, value in values.items()}
        return torch.stack(parts).sum()

    def emphasis_map(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The weighted map that multiplies the cross-entropy, with a channel for each foreground class or region."""
        batch = self._batch(logits.detach(), labels)
        maps = self._emphasis_maps(batch)
        return _weighted_sum(maps, self._active) if maps else torch.zeros_like(batch.y)

    def _batch(self, logits: Tensor, labels: Tensor) -> Batch:
        channels = logits.shape[1] if logits.ndim in (4, 5) else 0
        if channels < (1 if self.convention.regions else 2):
            raise InputError(
                f"logits of shape {tuple(logits.shape)} are not (B, C, *spatial) in 2D or 3D with C of 2 or more. "
                "For one sigmoid channel, pass regions=True."
            )
        label_channels = channels + (self.convention.ignore_label is not None) if self.convention.regions else 1
        expected = (logits.shape[0], label_channels, *logits.shape[2:])
        if labels.shape != expected:
            raise InputError(f"labels have shape {tuple(labels.shape)}, but these logits need {expected}.")
        return Batch(logits, *self.convention.encode(labels, channels), self.convention)

    def _supervised_values(self, whole: Batch, coarser: Sequence[Tensor], labels: Tensor) -> dict[str, Tensor]:
        """As in nnU-Net, each scale weighs half of the one before, and the coarsest of several weighs nothing."""
        terms = {name: term for name, term in _DEEPLY_SUPERVISED.items() if name in self._active}
        if not terms:
            return {}
        scales = [whole]
        for logits in coarser[:-1][: (self.supervision_depth or len(coarser) + 1) - 1]:
            shrunk = functional.interpolate(labels.float(), logits.shape[2:], mode="nearest-exact")
            scales.append(self._batch(logits, shrunk))
        total = 2 - 0.5 ** (len(scales) - 1)
        return {
            name: torch.stack([0.5**level / total * term(scale) for level, scale in enumerate(scales)]).sum()
            for name, term in terms.items()
        }

    def _regression_values(self, batch: Batch, distance: Tensor | None) -> dict[str, Tensor]:
        terms = {name: term for name, term in _REGRESSION.items() if name in self._active}
        if not terms:
            return {}
        if distance is None or distance.shape != batch.inside.shape:
            raise InputError(
                f"{' and '.join(terms)}: pass a NetworkOutput whose distance has shape {tuple(batch.inside.shape)}, "
                "as the dual-head network returns."
            )
        error = distance.float() - regression.signed_distance(batch)
        return {name: term(batch, error) for name, term in terms.items()}

    def _emphasis_maps(self, batch: Batch) -> dict[str, Tensor]:
        """One map a term, and for `bifurcation` also one a constraint, which is only logged."""
        maps = {}
        if "topology" in self._active:
            maps["topology"] = emphasis.topology(batch, self.terms.topology)
        if "connectivity" in self._active:
            maps["connectivity"] = emphasis.connectivity(batch)
        if "bifurcation" in self._active:
            parts = bifurcation.constraints(batch, self.terms.bifurcation)
            maps["bifurcation"] = _weighted_sum(parts, bifurcation.CONSTRAINT_WEIGHTS)
            maps |= {f"bifurcation.{name}": part for name, part in parts.items()}
        return maps


def _weighted_sum(maps: dict[str, Tensor], weights: Mapping[str, float | Tensor]) -> Tensor:
    first, *rest = (weights[name] * x for name, x in maps.items() if name in weights)
    return sum(rest, first)
