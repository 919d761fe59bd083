"""Tiny datasets, and nnU-Net's real entry points run on them."""

import multiprocessing
import shutil
import sys
from contextlib import suppress
from importlib.metadata import entry_points

import numpy as np
import torch
from nnunetv2.run.run_training import get_trainer_from_args
from PIL import Image

from nnunet_topo.datasets.raw import write_raw_dataset
from nnunet_topo.datasets.synthetic import SHEET_LABELS, scroll_sheets
from nnunet_topo.errors import InputError
from nnunet_topo.files import folder_written_aside, read_json, write_json
from nnunet_topo.workspace import Workspace

TRAINERS = [f"nnUNetTrainerTopo{suffix}" for suffix in ("", "AntiBifurcation", "Perceptual", "Refine")]
QUICK = {
    "epochs": 2,
    "iterations_per_epoch": 3,
    "validation_iterations": 2,
    "batch_size": 2,
    "seed": 0,
    "least_dice": 0,
}


def sheet_cases(shape=(20, 24, 24), relabel=lambda label: label, turn=lambda volume: volume):
    cases = (scroll_sheets(shape, seed) for seed in range(5))
    return {f"case_{i}": (turn(image), turn(relabel(label))) for i, (image, label) in enumerate(cases)}


def two_classes(label, ignore=0):
    """The sheets of the far half become class 2."""
    result = np.where(label == 2, ignore, label).astype(np.uint8)
    result[len(label) // 2 :][label[len(label) // 2 :] == 1] = 2
    return result


def volumes(cases, labels=SHEET_LABELS, **keys):
    return lambda folder: write_raw_dataset(folder, cases(), {"new": cases()["case_0"]}, labels, **keys)


def colour_pictures(folder):
    """2D RGB with an ignore label. Two cases are wholly ignored."""
    for name, (image, label) in sheet_cases().items():
        is_ignored = name in ("case_0", "case_1")
        for suffix in ("Tr", "Ts") if name == "case_2" else ("Tr",):
            for kind in ("images", "labels"):
                (folder / (kind + suffix)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image[:, 8:11].transpose(0, 2, 1)).save(folder / f"images{suffix}/{name}_0000.png")
            Image.fromarray(label[:, 9] * (not is_ignored) + np.uint8(2 * is_ignored)).save(
                folder / f"labels{suffix}/{name}.png"
            )
    channels = {"0": "R", "1": "G", "2": "B"}
    write_json(
        folder / "dataset.json",
        {"channel_names": channels, "labels": SHEET_LABELS, "numTraining": 5, "file_ending": ".png"},
    )


def one_voxel_sheets(folder):
    """`case_0` is sampled twice as finely as the rest, so preprocessing halves it and tears its sheets."""
    z, y, _ = np.indices((24, 24, 24))
    label = ((z + y // 5) % 8 == 0).astype(np.uint8)
    volumes(lambda: {f"case_{i}": (label * 100 + 50, label) for i in range(5)}, {"background": 0, "sheet": 1})(folder)
    for kind in ("imagesTr", "labelsTr"):
        write_json(folder / kind / "case_0.json", {"spacing": [0.5, 0.5, 0.5]})


REGIONS = {"background": 0, "any": [1, 2], "far": 2}
DATASETS = {
    "sheets": volumes(sheet_cases),
    "tiny": volumes(lambda: sheet_cases((8, 8, 8))),
    "classes": volumes(lambda: sheet_cases(relabel=two_classes), {"background": 0, "near": 1, "far": 2}),
    "regions": volumes(lambda: sheet_cases(relabel=two_classes), REGIONS, regions_class_order=[1, 2]),
    "regions_ignore": volumes(
        lambda: sheet_cases(relabel=lambda label: two_classes(label, 3)),
        REGIONS | {"ignore": 3},
        regions_class_order=[1, 2],
    ),
    "colour": colour_pictures,
    "one_voxel": one_voxel_sheets,
    "anisotropic": volumes(lambda: sheet_cases((7, 32, 32), turn=np.copy), spacing=(5, 1, 1)),
    **{
        f"across_{axis}_{kind}": volumes(
            lambda axis=axis: sheet_cases((24, 24, 24), turn=lambda volume: np.moveaxis(volume, 0, axis)),
            spacing=spacing,
        )
        for axis in range(3)
        for kind, spacing in (("plain", (1, 1, 1)), ("transposed", (1, 1, 1.2)))
    },
}


class Lab(Workspace):
    """`run` starts a command as a user does. `call` runs the same entry point in this process, which saves seconds."""

    def __init__(self, root, prepared, monkeypatch):
        super().__init__(root / "nnunet")
        self.prepared, self.monkeypatch = prepared, monkeypatch
        for name, value in self.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("nnUNet_n_proc_DA", "0")

    def call(self, command, *arguments):
        (entry,) = entry_points(group="console_scripts", name=command)
        fork = multiprocessing.get_context("fork")
        with self.monkeypatch.context() as patch:
            patch.setattr(sys, "argv", [command, *map(str, arguments)])
            patch.setattr(multiprocessing, "get_context", lambda method=None: fork)  # spawning imports torch again
            if "plan_" in command:
                patch.setenv("nnUNet_n_proc_DA", "1")
            try:
                return entry.load()()
            finally:
                torch.set_num_threads(1)

    def use(self, kind):
        """Give this lab its own copy of a planned and preprocessed dataset, with the number 1."""
        self.dataset = f"Dataset001_{kind}"
        self.folder = self.preprocessed / self.dataset
        kept = self.prepared / kind
        if kept.exists():
            shutil.copytree(kept, self.root, dirs_exist_ok=True)
        else:
            DATASETS[kind](self.raw / self.dataset)
            self.call("nnUNetv2_plan_and_preprocess", "-d", 1, "-np", 1, "-npfp", 1)
            self.call("nnunet-topo", "inspect", 1)  # caches the fingerprint
            with suppress(InputError, OSError), folder_written_aside(kept) as aside:  # another worker may be first
                shutil.copytree(self.root, aside, dirs_exist_ok=True)
        return self

    def plan(self, name="quick", *options, network=None, training=None, **sections):
        """Plan a small network on a budget of a few steps. Returns the exit status."""
        network = {"widths": [4, 8, 8]} | (network or {})
        write_json(self.root / f"{name}.yaml", {"network": network, "training": QUICK | (training or {}), **sections})
        return self.call("nnunet-topo", "plan", 1, "--experiment", self.root / f"{name}.yaml", "--name", name, *options)

    def edit_plans(self, name, edit):
        plans = read_json(self.folder / f"{name}.json")
        edit(plans["configurations"])
        write_json(self.folder / f"{name}.json", plans)

    def run_folder(self, plans="quick", configuration="3d_fullres", trainer="nnUNetTrainerTopo"):
        return self.results / self.dataset / f"{trainer}__{plans}__{configuration}"

    def train(self, *options, plans="quick", configuration="3d_fullres", trainer="nnUNetTrainerTopo", fold=0):
        self.call("nnUNetv2_train", 1, configuration, fold, "-tr", trainer, "-p", plans, "-device", "cpu", *options)
        return self.run_folder(plans, configuration, trainer) / f"fold_{fold}"

    def trainer(self, plans="quick", configuration="3d_fullres", trainer="nnUNetTrainerTopo", fold=0):
        return get_trainer_from_args("1", configuration, fold, trainer, plans, device=torch.device("cpu"))

    def predict(self, out, *options, plans="quick", configuration="3d_fullres", trainer="nnUNetTrainerTopo", fold=0):
        images = self.raw / self.dataset / "imagesTs"
        model = ("-d", 1, "-c", configuration, "-f", fold, "-tr", trainer, "-p", plans, "-device", "cpu")
        self.call("nnUNetv2_predict", "-i", images, "-o", self.root / out, *model, "-npp", 1, "-nps", 1, *options)
        return self.root / out

    def evaluate(self, predictions):
        labels = self.raw / self.dataset / "labelsTs"
        assert self.call("nnunet-topo", "evaluate", predictions, labels, "--json", self.root / "scores.json") == 0
        return read_json(self.root / "scores.json")
