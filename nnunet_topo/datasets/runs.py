"""The validation predictions of a trained run, with their labels."""

from pathlib import Path

from nnunet_topo.datasets.cases import Pair, pair_cases
from nnunet_topo.datasets.label_scheme import LabelScheme, find_scheme
from nnunet_topo.errors import InputError
from nnunet_topo.files import read_json
from nnunet_topo.workspace import nnunet_folder


def cases_of(
    source: Path, labels: Path | None, ignore_label: int | None, *, common_only: bool = False
) -> tuple[list[Pair], LabelScheme]:
    """`source` is a `TRAINER__PLANS__CONFIGURATION` folder with any finished folds, or predictions with `labels`."""
    if not any(source.glob("fold_*")):
        if labels is None:
            raise InputError(f"{source} is not a trained run. For a folder of predictions, name the labels too.")
        return pair_cases(source, labels, common_only)[0], find_scheme(source, labels, None, ignore_label)
    # fold_all validates on the cases that it was trained on.
    finished = [file.parent for file in sorted(source.glob("fold_[0-9]*/validation/summary.json"))]
    if not finished:
        raise InputError(f"{source} has no numbered fold with a finished validation. Run nnUNetv2_train with --val.")
    if labels is None:
        dataset = read_json(source / "plans.json")["dataset_name"]
        labels = nnunet_folder("nnUNet_preprocessed") / dataset / "gt_segmentations"
    pairs = {pair.name: pair for folder in finished for pair in pair_cases(folder, labels, common_only=True)[0]}
    return list(pairs.values()), find_scheme(source, labels, source / "dataset.json", ignore_label)
