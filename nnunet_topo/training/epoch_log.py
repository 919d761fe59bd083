"""One row of figures an epoch, in a CSV file of our own, since nnU-Net's logger has fixed keys."""

import csv
from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor

from nnunet_topo.files import written_aside
from nnunet_topo.losses import Objective


class TermMeans:
    """Each term's mean value and weight over the steps of an epoch, gathered without waiting for the GPU."""

    def __init__(self) -> None:
        self._values: dict[str, list[Tensor]] = defaultdict(list)
        self._weights: dict[str, list[float]] = defaultdict(list)

    def add(self, objective: Objective) -> None:
        for name, value in objective.values.items():
            self._values[name].append(value)
        for name, weight in objective.weights.items():
            self._weights[name].append(weight)

    def row(self) -> dict[str, float]:
        """A term whose weight was 0 all epoch was not computed, and has no value."""
        values = {f"value/{name}": torch.stack(each).nanmean().item() for name, each in self._values.items()}
        return values | {f"weight/{name}": sum(each) / len(each) for name, each in self._weights.items()}


class EpochLog:
    def __init__(self, path: Path, first_epoch: int) -> None:
        """Keep the rows before `first_epoch`; later ones come from after the checkpoint that training resumes."""
        self.path = path
        self.rows: list[dict[str, float]] = []
        if first_epoch and path.exists():
            with path.open(newline="") as file:
                rows = [{key: float(cell) for key, cell in row.items() if cell} for row in csv.DictReader(file)]
            self.rows = [row for row in rows if row["epoch"] < first_epoch]

    def column(self, name: str) -> list[float]:
        return [row[name] for row in self.rows if name in row]

    def save(self) -> None:
        with written_aside(self.path) as aside, aside.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in self.rows for key in row)))
            writer.writeheader()
            writer.writerows({key: f"{value:.8g}" for key, value in row.items()} for row in self.rows)


def describe_terms(row: dict[str, float]) -> str:
    parts = []
    for column, weight in row.items():
        kind, _, name = column.partition("/")
        if kind == "weight":
            value = row.get(f"value/{name}")
            parts.append(f"{name} off" if value is None else f"{name} {value:.4f} x {weight:.3g}")
        elif "." in name:
            parts.append(f"{name} {row[column]:.4f}")
    return "Terms (value x weight): " + ", ".join(parts)
