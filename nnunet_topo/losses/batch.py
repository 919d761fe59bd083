"""One batch of logits and labels, in the forms that the terms share. Each form is computed at most once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch
from nnunetv2.utilities.ddp_allgather import AllGatherGrad
from torch import Tensor
from torch.nn import functional

from nnunet_topo.losses.morphology import dilate, distance_to, spatial_axes

INSIDE_LIMIT = 8
OUTSIDE_LIMIT = 10
_FOREGROUND_FLOOR = 0.02

_T = TypeVar("_T")


class lazy(Generic[_T]):
    """`functools.cached_property` without its lock, which `torch.compile` cannot trace."""

    is_of_label = False

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self.compute = compute
        self.name = compute.__name__

    def __get__(self, batch: "Batch", owner: type) -> _T:
        store = batch.of_label if self.is_of_label else batch.computed
        if self.name not in store:
            store[self.name] = self.compute(batch)
        return store[self.name]


class lazy_of_label(lazy[_T]):
    """The same for what does not depend on the logits, and so serves every refinement pass."""

    is_of_label = True


@dataclass(frozen=True)
class Convention:
    """How labels are encoded, and what overlap scores are pooled over."""

    regions: bool
    ignore_label: int | None
    batch_dice: bool
    ddp: bool

    def encode(self, labels: Tensor, channels: int) -> tuple[Tensor, Tensor]:
        """Bytes: the label with a channel for each logit, and where it is known."""
        if self.regions:
            labels = labels.to(torch.uint8)
            known = torch.ones_like(labels[:, :1]) if self.ignore_label is None else 1 - labels[:, -1:]
            return labels[:, :channels] * known, known
        is_known = (
            torch.ones_like(labels, dtype=torch.bool) if self.ignore_label is None else labels != self.ignore_label
        )
        known = is_known.to(torch.uint8)
        one_hot = torch.cat([labels == value for value in range(channels)], 1).to(torch.uint8) * known
        torch._assert_async(  # a Python check would wait for the GPU
            (one_hot.amax(1, keepdim=True) >= known).all(),
            "a label is neither the ignore label nor the index of a channel of the logits",
        )
        return one_hot, known


class Batch:
    """Masks are 0/1 bytes, and every map is 0 where the label is not `known`."""

    def __init__(self, logits: Tensor, one_hot: Tensor, known: Tensor, convention: Convention) -> None:
        self.logits = logits.float().contiguous()
        self.one_hot = one_hot
        self.known = known
        self.convention = convention
        self.computed: dict[str, Any] = {}
        self.of_label: dict[str, Any] = {}

    def with_logits(self, logits: Tensor) -> "Batch":
        batch = Batch(logits, self.one_hot, self.known, self.convention)
        batch.of_label = self.of_label
        return batch

    def restricted(self, trusted: Tensor) -> "Batch":
        """The same batch with everything outside `trusted` ignored."""
        trusted = trusted.to(torch.uint8)
        batch = Batch(self.logits, self.one_hot * trusted, self.known * trusted, self.convention)
        batch.of_label = self.of_label.setdefault("restricted", {})
        batch.computed["log_probabilities"] = self.log_probabilities
        return batch

    def foreground(self, x: Tensor) -> Tensor:
        return x if self.convention.regions else x[:, 1:]

    def over_ranks(self, x: Tensor) -> Tensor:
        """Average over the ranks, so that a ratio of sums equals that of one rank with the whole batch."""
        return AllGatherGrad.apply(x).mean(0) if self.convention.ddp else x

    def pooled(self, *maps: Tensor) -> tuple[Tensor, ...]:
        """Sum each map for each class: within each sample, or over the whole batch under batch Dice."""
        sums = torch.stack([x.sum(tuple(spatial_axes(x))) for x in maps])
        if self.convention.batch_dice:
            sums = sums.sum(1)
            sums = AllGatherGrad.apply(sums).sum(0) if self.convention.ddp else sums
        return sums.unbind()

    def mean(self, x: Tensor) -> Tensor:
        """The mean of a map over its channels and the known voxels."""
        return x.sum() / (x.shape[1] * self.known_count)

    def for_each_foreground_voxel(self, x: Tensor) -> Tensor:
        """The sum of a map over the label's size, floored so that a patch with next to no label stays ordinary."""
        return x.sum() / torch.maximum(self.inside_count, _FOREGROUND_FLOOR * self.known_count)

    @lazy_of_label
    def valid(self) -> Tensor:
        return self.known.float()

    @lazy_of_label
    def known_count(self) -> Tensor:
        return self.over_ranks(self.valid.sum()).clamp_min(1e-3)

    @lazy_of_label
    def inside_count(self) -> Tensor:
        return self.over_ranks(self.y.sum())

    @lazy
    def log_probabilities(self) -> Tensor:
        return functional.logsigmoid(self.logits) if self.convention.regions else self.logits.log_softmax(1)

    @lazy
    def cross_entropy(self) -> Tensor:
        """For each voxel: one channel for classes, one a region for regions."""
        if self.convention.regions:
            return ((1 - self.y) * self.logits - self.log_probabilities) * self.valid
        return -(self.log_probabilities * self.one_hot.float()).sum(1, keepdim=True)

    @lazy
    def p(self) -> Tensor:
        """The probability of each foreground class or region."""
        return self.foreground(self.log_probabilities).exp() * self.valid

    @lazy
    def p_byte(self) -> Tensor:
        """`p` from 0 to 255, without gradient."""
        return (self.p.detach() * 255 + 0.5).to(torch.uint8)

    @lazy_of_label
    def inside(self) -> Tensor:
        return self.foreground(self.one_hot)

    @lazy_of_label
    def outside(self) -> Tensor:
        return self.known - self.inside

    @lazy_of_label
    def y(self) -> Tensor:
        return self.inside.float()

    @lazy_of_label
    def depth(self) -> Tensor:
        """Inside the label, the distance to known background. Ignored voxels and the border are no edge."""
        return distance_to(self.outside, INSIDE_LIMIT) * self.y

    @lazy_of_label
    def ridge(self) -> Tensor:
        """Where `depth` is locally greatest: a line in a tube, a surface in a sheet."""
        depth = (self.depth * 16).to(torch.uint8)
        # Off the ridge some neighbour lies about a whole voxel deeper; allow three quarters of one.
        return (dilate(depth) - depth < 12).to(torch.uint8) * self.inside

    @lazy_of_label
    def clearance(self) -> Tensor:
        """Outside the label, the distance to it."""
        return distance_to(self.inside, OUTSIDE_LIMIT) * self.valid
