"""The download of the Kaggle competition "Vesuvius Challenge - Surface Detection" as an nnU-Net raw dataset."""

import csv
import io
from collections import defaultdict
from pathlib import Path

from nnunet_topo.datasets.raw import write_description
from nnunet_topo.datasets.synthetic import SHEET_LABELS
from nnunet_topo.errors import InputError
from nnunet_topo.files import folder_written_aside, write_json

_FOLDS = 5


def listed_scrolls(source: Path) -> dict[str, str]:
    """The scroll of each volume in `train.csv`."""
    path = source / "train.csv"
    if not path.is_file():
        raise InputError(f"{source} has no train.csv. Name the folder that the competition's download unpacks to.")
    rows = csv.DictReader(io.StringIO(path.read_bytes().decode("utf-8-sig", "replace"), newline=None))
    if not {"id", "scroll_id"} <= set(rows.fieldnames or ()):
        raise InputError(f"{path}: the first line must name the columns id and scroll_id, separated by commas.")
    scrolls: dict[str, str] = {}
    for row in rows:
        case, scroll = ((row[key] or "").strip() for key in ("id", "scroll_id"))
        if (case or scroll) and not (case and scroll and scrolls.setdefault(case, scroll) == scroll):
            raise InputError(f"{path}, line {rows.line_num}: each id needs exactly one scroll_id.")
    return scrolls


def _volumes(folder: Path) -> dict[str, Path]:
    return {file.stem: file.resolve() for file in folder.glob("[!.]*.tif")}


def training_cases(source: Path) -> list[str]:
    images, labels = _volumes(source / "train_images"), _volumes(source / "train_labels")
    if lone := sorted(images.keys() ^ labels.keys()):
        raise InputError(f"{source}: {', '.join(lone[:10])} lack an image or a label. Is the download complete?")
    if not images:
        raise InputError(f"{source} has no train_images/ID.tif with train_labels/ID.tif.")
    return sorted(images)


def link_dataset(source: Path, folder: Path) -> None:
    """Link the training volumes, and any test images."""
    images, labels, tests = (_volumes(source / name) for name in ("train_images", "train_labels", "test_images"))
    with folder_written_aside(folder) as aside:
        for name, files, suffix in (
            ("imagesTr", images, "_0000"),
            ("labelsTr", labels, ""),
            ("imagesTs", tests, "_0000"),
        ):
            for case, file in files.items():
                write_json(aside / name / f"{case}.json", {"spacing": [1, 1, 1]})
                (aside / name / f"{case}{suffix}.tif").symlink_to(file)
        write_description(aside, len(images), SHEET_LABELS)


def folds_by_scroll(scrolls: dict[str, str]) -> list[dict[str, list[str]]]:
    """Up to five folds. Each scroll, the largest first, is validated in the fold that has the fewest volumes so far."""
    by_scroll = defaultdict(list)
    for case, scroll in sorted(scrolls.items()):
        by_scroll[scroll].append(case)
    if len(by_scroll) < 2:
        raise InputError("Folds by scroll need at least two scrolls.")
    folds: list[list[str]] = [[] for _ in range(min(_FOLDS, len(by_scroll)))]
    for cases in sorted(by_scroll.values(), key=len, reverse=True):
        min(folds, key=len).extend(cases)
    return [{"train": sorted(scrolls.keys() - fold), "val": sorted(fold)} for fold in folds]
