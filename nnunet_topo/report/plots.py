"""The pictures that a run keeps beside nnU-Net's `progress.png`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from nnunet_topo.files import written_aside


def plot_progress(rows: Sequence[Mapping[str, float]], path: Path) -> None:
    """Panels for the columns `value/*`, `weight/*`, `training/*` and `validation/*` of an epoch log."""
    figure = Figure(figsize=(10, 11))
    figure.subplots_adjust(left=0.08, right=0.75, top=0.97, bottom=0.06, hspace=0.1)
    titles = {
        "training": "training patches",
        "validation": "validation",
        "value": "term, unweighted",
        "weight": "weight",
    }
    panels = dict(zip(titles, figure.subplots(len(titles), sharex=True)))
    columns = sorted({column for row in rows for column in row if "/" in column})
    names = sorted({column.partition("/")[2] for column in columns})
    for column in columns:
        kind, _, name = column.partition("/")
        style = names.index(name)
        panels[kind].plot(
            [row["epoch"] for row in rows],
            [row.get(column, np.nan) for row in rows],
            color=f"C{style % 10}",
            linestyle="-" if style < 10 else "--",
            marker="." if len(rows) < 30 else "",
            label=name,
        )
    for kind, panel in panels.items():
        panel.set_ylabel(titles[kind])
        panel.grid(alpha=0.3)
        panel.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9)
    panels["weight"].set_xlabel("epoch")
    panels["weight"].locator_params(axis="x", integer=True)
    with written_aside(path) as aside:
        figure.savefig(aside)


def plot_distance(image: np.ndarray, true: np.ndarray, predicted: np.ndarray, title: str, path: Path) -> None:
    """An image beside its true and predicted signed distance; in 3D, the middle plane of each axis."""
    planes = [[image, true, predicted]]
    if image.ndim == 3:
        planes = [[x.take(x.shape[axis] // 2, axis) for x in planes[0]] for axis in range(3)]
    figure = Figure(figsize=(10, 3 * len(planes) + 0.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    grid = figure.subplots(len(planes), 3, squeeze=False)
    for axis, (row, (picture, *fields)) in enumerate(zip(grid, planes)):
        row[0].imshow(picture, cmap="gray")
        row[0].set_ylabel(f"across axis {axis}" if image.ndim == 3 else "")
        for panel, field in zip(row[1:], fields):
            shown = panel.imshow(field, cmap="RdBu", vmin=-1, vmax=1)
    for panel, name in zip(grid[0], ("image", "true", "predicted")):
        panel.set_title(name)
    figure.colorbar(shown, ax=grid, label="signed distance (negative inside)")
    with written_aside(path) as aside:
        figure.savefig(aside)
