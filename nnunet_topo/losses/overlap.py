"""Terms that compare the probabilities with the label directly. Each is 0 when perfect."""

from torch import Tensor

from nnunet_topo.experiment.record import Boundary, Tversky
from nnunet_topo.losses.batch import Batch
from nnunet_topo.losses.morphology import dilate


def _tversky_loss(batch: Batch, p: Tensor, y: Tensor, alpha: float, beta: float) -> Tensor:
    hit, predicted, labelled = batch.pooled(p * y, p, y)
    wrong = alpha * (predicted - hit) + beta * (labelled - hit)
    return (wrong / (hit + wrong + 1)).mean()


def tversky(batch: Batch, options: Tversky) -> Tensor:
    """One minus the Tversky index: an extra voxel costs `alpha`, a missed one `beta`."""
    return _tversky_loss(batch, batch.p, batch.y, options.alpha, options.beta)


def surface(batch: Batch) -> Tensor:
    """|p - y|, weighted by the clipped distance to the label's boundary."""
    return batch.mean(batch.p * batch.clearance + (1 - batch.p) * batch.depth)


def boundary(batch: Batch, options: Boundary) -> Tensor:
    """One minus Dice within `radius` of the label's boundary."""
    band = (batch.depth + batch.clearance <= options.radius).float()
    return _tversky_loss(batch, batch.p * band, batch.y * band, 0.5, 0.5)


def medial_recall(batch: Batch) -> Tensor:
    """One minus the recall of the label's thickened ridge (after Skeleton Recall, arXiv:2404.03010)."""
    middle = (dilate(batch.ridge) * batch.inside).float()
    hit, total = batch.pooled(batch.p * middle, middle)
    return ((total - hit) / total.clamp_min(1)).mean()
