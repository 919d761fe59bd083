"""Arguments and checks that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from pathlib import Path

from nnunet_topo.errors import InputError


def not_negative(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError("must be 0 or more")
    return float(text)


def count(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("must be 1 or more")
    return int(text)


def add_workers(parser: ArgumentParser) -> None:
    parser.add_argument("--workers", type=count, metavar="N", help="cores to use (default: all, 8 at most)")


def add_ignore_label(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--ignore-label", type=count, metavar="N", help="label value to leave out (default: from dataset.json)"
    )


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Before the work, not after it. An input's sidecar counts as an input."""
    taken = {
        each.resolve() for path in filter(None, inputs) for each in (path, path.with_suffix(".json")) if each.exists()
    }
    for path in filter(None, outputs):
        if path.is_dir() or path.resolve() in taken:
            raise InputError(f"{path} is a folder, an input or another output. Name a file of its own.")
        taken.add(path.resolve())
        path.parent.mkdir(parents=True, exist_ok=True)
