"""One row of figures an epoch, in a CSV file of our own, since nnU-Net's logger has fixed keys."""

import csv
import time
from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor, distributed

from nnunet_topo.files import write_csv
from nnunet_topo.losses import Objective
from nnunet_topo.report.plots import plot_progress

_RUNNING = "validation/running_score"
SOFT_DICE = "training/soft_dice"
_PLOT_SHARE = 0.01  # of the training time, at most


class TermMeans:
    """Each term's mean value and weight over the steps of an epoch, gathered without waiting for the GPU."""

    def __init__(self) -> None:
        self._values: dict[str, list[Tensor]] = defaultdict(list)
        self._weights: dict[str, list[float]] = defaultdict(list)
        self._overlaps: list[Tensor] = []

    def add(self, objective: Objective) -> None:
        self._overlaps.append(objective.overlap)
        for name, value in objective.values.items():
            self._values[name].append(value)
        for name, weight in objective.weights.items():
            self._weights[name].append(weight)

    def row(self) -> dict[str, float]:
        """A term whose weight was 0 all epoch was not computed, and has no value."""
        values = {f"value/{name}": torch.stack(each).nanmean().item() for name, each in self._values.items()}
        weights = {f"weight/{name}": sum(each) / len(each) for name, each in self._weights.items()}
        twice_hit, total = torch.stack(self._overlaps).nansum(0).tolist()
        return {SOFT_DICE: twice_hit / max(total, 1), **values, **weights}


class EpochLog:
    def __init__(self, path: Path, first_epoch: int) -> None:
        """Keep the rows before `first_epoch`; later ones come from after the checkpoint that training resumes."""
        self.path = path
        self._next_plot = time.monotonic()
        self.rows: list[dict[str, float]] = []
        if first_epoch and path.exists():
            with path.open(newline="") as file:
                rows = [{key: float(cell) for key, cell in row.items() if cell} for row in csv.DictReader(file)]
            self.rows = [row | {"epoch": int(row["epoch"])} for row in rows if row["epoch"] < first_epoch]

    def add(self, epoch: int, terms: dict[str, float], dice: float, betti_f1: float | None) -> bool:
        """Append an epoch, and return whether its running score is the best so far.

        That score is Dice × (1 + Betti F1) / 2, smoothed as nnU-Net smooths its Dice. An empty prediction gets 0.
        """
        last = self.rows[-1] if self.rows else {}
        betti_f1 = last.get("validation/betti_f1", 0.0) if betti_f1 is None else betti_f1
        score = dice * (1 + betti_f1) / 2
        running = 0.9 * last.get(_RUNNING, score) + 0.1 * score
        is_best = all(running > row[_RUNNING] for row in self.rows)
        validation = {"validation/pseudo_dice": dice, "validation/betti_f1": betti_f1, _RUNNING: running}
        self.rows.append({"epoch": epoch, **validation, **terms})
        return is_best

    def last_soft_dice(self) -> float | None:
        """Rank 0's under DDP, since ranks that disagreed on which terms are on would wait for each other forever."""
        found = [self.rows[-1].get(SOFT_DICE) if self.rows else None]
        if distributed.is_available() and distributed.is_initialized():
            distributed.broadcast_object_list(found)
        return found[0]

    def describe_last(self) -> list[str]:
        row, terms = self.rows[-1], []
        for column, weight in row.items():
            kind, _, name = column.partition("/")
            if kind == "weight":
                value = row.get(f"value/{name}")
                terms.append(f"{name} off" if value is None else f"{name} {value:.4f} x {weight:.3g}")
            elif "." in name:
                terms.append(f"{name} {row[column]:.4f}")
        return [
            "Terms (value x weight): " + ", ".join(terms),
            f"Pseudo Betti F1 {row['validation/betti_f1']:.4f}, running score {row[_RUNNING]:.4f}",
        ]

    def save(self, plot_now: bool) -> None:
        """Write the table. Draw it too, unless epochs are so short that drawing would take a share of them."""
        write_csv(self.path, self.rows)
        if plot_now or time.monotonic() >= self._next_plot:
            start = time.monotonic()
            plot_progress(self.rows, self.path.with_suffix(".png"))
            self._next_plot = start + (time.monotonic() - start) / _PLOT_SHARE
