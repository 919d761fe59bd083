"""Pairing prediction files with label files."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nnunet_topo.datasets.mask_formats import READERS, ending_of
from nnunet_topo.errors import InputError

_COMPANIONS = (".json", ".npz", ".pkl", ".raw", ".zraw", ".raw.gz", ".csv", ".txt", ".db", ".ini")


@dataclass(frozen=True)
class Pair:
    name: str
    prediction: Path
    label: Path


def pair_cases(predictions: Path, labels: Path, common_only: bool = False) -> tuple[list[Pair], list[Path]]:
    """Pair two files, or two folders' files by name across file endings. Also return the files left unscored.

    A mask without a partner is an error, unless `common_only`.
    """
    for path in (predictions, labels):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    if predictions.is_dir() != labels.is_dir():
        raise InputError(f"Give two files or two folders, not {predictions} and {labels}.")
    if not labels.is_dir():
        return [Pair(case_name(predictions), predictions, labels)], []
    (predicted, strays), (labelled, more_strays) = _masks_in(predictions), _masks_in(labels)
    no_prediction, no_label = sorted(labelled.keys() - predicted.keys()), sorted(predicted.keys() - labelled.keys())
    pairs = [Pair(name, predicted[name], labelled[name]) for name in sorted(predicted.keys() & labelled.keys())]
    if (no_prediction or no_label) and not (common_only and pairs):
        problems = [f"{predictions} lacks {_listed(no_prediction)}."] if no_prediction else []
        problems += [f"{labels} lacks {_listed(no_label)}."] if no_label else []
        fix = "Add the files, or pass --common-only to score the rest." if pairs else "Cases pair by file name."
        raise InputError(" ".join([*problems, fix]))
    return pairs, [*(labelled[n] for n in no_prediction), *(predicted[n] for n in no_label), *strays, *more_strays]


def case_name(path: Path) -> str:
    # macOS stores an accent apart from its letter; other systems do not.
    return unicodedata.normalize("NFC", path.name[: len(path.name) - len(ending_of(path) or "")])


def _masks_in(folder: Path) -> tuple[dict[str, Path], list[Path]]:
    masks: dict[str, Path] = {}
    strays = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.is_dir() or path.name.lower().endswith(_COMPANIONS):
            continue
        if ending_of(path) is None:
            strays.append(path)
        elif (first := masks.setdefault(case_name(path), path)) != path:
            raise InputError(f"{first} and {path.name} are the same case. Remove one of them.")
    if not masks:
        raise InputError(f"{folder} holds no mask file ({' '.join(READERS)}).")
    return masks, strays


def _listed(names: Iterable[str], most: int = 10) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
