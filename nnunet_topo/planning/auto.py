"""The rules of `auto`: from the label fingerprint to changes in the packaged experiment, each with its reason."""

from nnunet_topo.planning.dataset import Json, Preprocessed
from nnunet_topo.planning.fingerprint import Fingerprint, fingerprint, measurable

REASONS_KEY = "topo_auto"
_BLOB_EXTENT = 15
_ONE_VOXEL, _HAS_A_MIDDLE = 1.25, 2.5
_SPARSE, _LIGHT = 0.05, 0.5
_RUINED = 1.0  # Betti change for each feature


class Auto:
    """Called for the changes, which measures the labels and fills `reasons`."""

    def __init__(self, data: Preprocessed) -> None:
        self.data = data
        self.reasons: list[str] = []

    def __call__(self) -> Json:
        measured = measurable(self.data)
        if not measured.is_on_disk:
            self.reasons = ["the labels are not preprocessed, so they are taken to be about two voxels thick"]
            return {}
        changes, self.reasons = rules(fingerprint(measured), len(self.data.configuration["patch_size"]))
        return changes


def _ramp(start: float, end: float) -> dict[float, float]:
    return {0.1: start, 0.3: end}


def rules(found: Fingerprint, ndim: int) -> tuple[Json, list[str]]:
    """The keys to change, and a line for each choice."""
    if not found.thickness or not found.extent or found.extent < _BLOB_EXTENT:
        reason = "the labels are blobs, with no thin parts to keep whole: Dice and cross-entropy alone"
        return {"loss": {"crossing": 0, "stray": 0, "topology": 0}, "training": {"least_dice": 0}}, [reason]

    loss: Json = {}
    thickness, stray, window = f"thickness {found.thickness:.1f}", 0.5, 3
    if found.thickness < _ONE_VOXEL:
        crossing, stray, loss = 0.25, 0.1, {"topology": {"weight": _ramp(0, 0.25)}}
        reasons = [f"{thickness}: a shift of one voxel misses the label, so the added terms are light"]
    elif found.thickness < _HAS_A_MIDDLE:
        crossing, reasons = 1.5, [f"{thickness}: crossing closes holes; worst_neighbour would erase the label"]
    else:
        plain, worst, crossing, window = (0.1, 1.0, 0.5, 5) if ndim == 2 else (0.5, 0.5, 2.0, 3)
        loss = {"dice": _ramp(1, plain), "cross_entropy": _ramp(1, plain), "worst_neighbour": _ramp(0, worst)}
        reasons = [f"{thickness} leaves a middle: worst_neighbour smooths the outline, and crossing closes holes"]

    if found.foreground_share < _SPARSE and crossing > _LIGHT:
        crossing /= 2
        reasons.append(f"foreground {found.foreground_share:.1%}: recall would scatter specks, so crossing is halved")
    for name, weight in (("crossing", crossing), ("stray", stray)):
        loss[name] = {"weight": _ramp(0, weight), "window": window}
    changes: Json = {"loss": loss}

    for depth, (scale, damage) in enumerate(found.supervision.items(), 1):
        if damage.betti_change > _RUINED:
            changes["training"] = {"supervision_depth": depth}
            reasons.append(
                f"subsampling by {scale} more than doubles the labels' features: supervision stops before it"
            )
            break
    return changes, reasons
