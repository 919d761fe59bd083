"""Make synthetic sheets, then preprocess, train and predict with the stock commands; repair, and report."""

import re
import shlex
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from nnunet_topo.errors import InputError

_DATASET = "Dataset001_DemoSheets"
_EPOCHS = 10
_EXPERIMENT = f"""\
# `auto`, on a network and a budget small enough for a laptop.
network:
  widths: [8, 16, 32]
training:
  epochs: {_EPOCHS}
  iterations_per_epoch: 30
  validation_iterations: 2
  patch_size: [32, 32, 32]
  batch_size: 2
  seed: 0
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("nnunet-topo-demo"),
        metavar="DIR",
        help="where everything is written (default: %(default)s)",
    )


def run(arguments: Namespace) -> None:
    folder = arguments.folder
    is_used = folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir())
    if is_used and not (folder / "raw" / _DATASET).is_dir():
        raise InputError(f"{folder} holds other files. Name a new or empty folder.")

    from nnunet_topo.datasets.raw import write_raw_dataset
    from nnunet_topo.datasets.synthetic import SHEET_LABELS, scroll_sheets
    from nnunet_topo.files import written_aside
    from nnunet_topo.workspace import Workspace

    start = time.monotonic()
    space = Workspace(folder, {"nnUNet_def_n_proc": "1"})
    dataset = space.raw / _DATASET
    dataset.mkdir(exist_ok=True)

    def announce(text: str) -> None:
        print(f"[{time.monotonic() - start:3.0f} s] {text}", flush=True)

    def step(*command: object) -> str:
        announce(shlex.join(map(str, command)))
        epochs = iter(range(1, _EPOCHS + 1))

        def show_epoch(line: str) -> None:
            if dice := re.search(r"Pseudo dice \D*(?:32\(|64\()?([\d.]+)", line):
                announce(f"  epoch {next(epochs)}/{_EPOCHS}: pseudo Dice {float(dice[1]):.3f}")

        return space.run(str(command[0]), *command[1:], on_line=show_epoch)

    announce(f"Making synthetic sheets in {dataset}")
    training = {f"sheets_{seed}": scroll_sheets((48, 48, 48), seed) for seed in range(10)}
    held_out = {f"sheets_{seed}": scroll_sheets((48, 48, 48), seed) for seed in range(10, 13)}
    write_raw_dataset(dataset, training, held_out, SHEET_LABELS)
    with written_aside(space.root / "demo.yaml") as aside:
        aside.write_text(_EXPERIMENT)

    raw = dataset.relative_to(space.root)
    model = ("-tr", "nnUNetTrainerTopo", "-p", "nnUNetPlans_demo", "-device", "cpu")
    step("nnUNetv2_plan_and_preprocess", "-d", 1, "-c", "3d_fullres", "-np", 1, "-npfp", 1)
    step("nnunet-topo", "plan", 1, "--experiment", "demo.yaml")
    step("nnUNetv2_train", 1, "3d_fullres", 0, *model, "--npz")
    quick = ("--save_probabilities", "--disable_tta", "-npp", 0, "-nps", 0)
    cases = ("-i", raw / "imagesTs", "-o", "predictions")
    step("nnUNetv2_predict", *cases, "-d", 1, "-c", "3d_fullres", "-f", 0, *model, *quick)
    (run_folder,) = (space.results / _DATASET).glob("nnUNetTrainerTopo__nnUNetPlans_demo__*")
    labels, serial = raw / "labelsTs", ("--workers", 1)  # starting workers would take longer than the work
    step("nnunet-topo", "tune-repair", run_folder.relative_to(space.root), "-o", "recipe.yaml", *serial)
    step("nnunet-topo", "repair", "predictions", "repaired", "--recipe", "recipe.yaml", *serial)
    print(step("nnunet-topo", "compare", "predictions", "repaired", "--labels", labels, *serial))
    outputs = ("--json", "scores.json", "--report", "report.html", "--images", raw / "imagesTs")
    print(step("nnunet-topo", "evaluate", "repaired", labels, *outputs, *serial))
    announce(f"Done. Open {space.root / 'report.html'}")
