"""What the values of a label map mean: classes, regions and the ignore label."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nnunet_topo.errors import InputError
from nnunet_topo.files import read_json


@dataclass(frozen=True)
class Structure:
    """A class, or a region made of several values."""

    name: str
    values: tuple[int, ...]
    channel: int
    """In nnU-Net's saved probabilities."""

    @property
    def key(self) -> str:
        """As in nnU-Net's `summary.json`."""
        return str(self.values[0] if len(self.values) == 1 else self.values)

    @classmethod
    def of_value(cls, value: int) -> "Structure":
        return cls(str(value), (value,), value)


@dataclass(frozen=True)
class LabelScheme:
    structures: tuple[Structure, ...] | None = None
    """None if there is no `dataset.json`. Each value in the masks is then a class."""
    ignore_label: int | None = None
    source: Path | None = None

    @property
    def has_regions(self) -> bool:
        return any(len(structure.values) > 1 for structure in self.structures or ())

    @property
    def declared(self) -> set[int]:
        return {0, *(value for structure in self.structures or () for value in structure.values)}


def scheme_from(dataset_json: Any, source: Path | None = None, ignore_label: int | None = None) -> LabelScheme:
    """Read the `labels` of a `dataset.json` by nnU-Net's rules. `ignore_label` takes the place of its own."""
    try:
        labels = {
            name: tuple(map(int, value if isinstance(value, list | tuple) else [value]))
            for name, value in dataset_json["labels"].items()
        }
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f'{source}: "labels" must map each name to a number or a list of numbers.') from None
    (own_ignore_label,) = labels.pop("ignore", (None,))[:1]
    ignore_label = own_ignore_label if ignore_label is None else ignore_label
    foreground = {name: values for name, values in labels.items() if any(values)}
    has_regions = any(len(values) > 1 for values in foreground.values())
    structures = tuple(
        Structure(name, values, order if has_regions else values[0])
        for order, (name, values) in enumerate(foreground.items())
        if values != (ignore_label,)
    )
    if not structures:
        raise InputError(f"{source}: no class is left to score besides the background and the ignore label.")
    return LabelScheme(structures, ignore_label, source)


def find_scheme(predictions: Path, labels: Path, dataset_json: Path | None, ignore_label: int | None) -> LabelScheme:
    """Use `dataset_json`, or one where nnU-Net keeps it: with the labels, above them, or with the predictions."""
    predicted, labelled = (p.absolute() if p.is_dir() else p.absolute().parent for p in (predictions, labels))
    folders = [labelled, labelled.parent, predicted]
    folders += [predicted.parent.parent] if predicted.name == "validation" else []
    path = dataset_json or next((f / "dataset.json" for f in folders if (f / "dataset.json").is_file()), None)
    return scheme_from(read_json(path), path, ignore_label) if path else LabelScheme(ignore_label=ignore_label)
