"""Training runs through the stock commands, shared between processes and recorded as each one ends."""

import fcntl
import gc
import multiprocessing
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from importlib.metadata import entry_points
from itertools import product
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryFile
from typing import IO, Any

import torch
from nnunetv2.run.run_training import get_trainer_from_args

from benchmarks.common import RESULTS, child_seconds
from nnunet_topo.files import read_json, write_json
from nnunet_topo.networks.cpu import has_bf16
from nnunet_topo.workspace import Workspace

EPOCHS = 20
Json = dict[str, Any]
_FORK = multiprocessing.get_context("fork")


class Bench(Workspace):
    """Runs each command's entry point in a fork of this process, which spares importing torch each time."""

    def __init__(self, root: Path, device: str = "cpu") -> None:
        # Compiling would outlast these runs, and a process that has asked CUDA for its devices cannot fork.
        settings = {"nnUNet_n_proc_DA": "0", "nnUNet_compile": "false", "PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
        if device == "cpu":  # the trainer takes its fast path on the CPU only where it sees no GPU
            settings["CUDA_VISIBLE_DEVICES"] = ""
        super().__init__(root, settings)
        self.device = device
        os.environ["nnUNet_extTrainer"] += os.pathsep + str(Path(__file__).with_name("peers"))  # noqa: SIM112
        os.environ.update(self.variables)
        import_module("nnunet_topo.training.trainer")

    def run(self, command: str, *arguments: object, on_line: None = None) -> str:
        with TemporaryFile("w+") as log:
            process = _FORK.Process(target=_enter, args=([command, *map(str, arguments)], self.variables, log))
            process.start()
            process.join()
            log.seek(0)
            output = log.read()
        if process.exitcode:
            raise ChildProcessError(f"{command} failed:\n{output[-3000:]}")
        return output

    @contextmanager
    def claimed(self, job: str, wait: bool = True) -> Iterator[bool]:
        with (self.root / f".{job.replace('/', '.')}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                yield False
            else:
                yield True


def _enter(argv: list[str], variables: Mapping[str, str], log: IO[str]) -> None:
    os.environ.update(variables)
    for stream in (1, 2):
        os.dup2(log.fileno(), stream)
    sys.argv = argv
    multiprocessing.get_context = lambda method=None: _FORK
    os.register_at_fork(after_in_child=gc.freeze)  # a worker cannot free its parent's CUDA tensors
    if argv[0] != "nnUNetv2_train":  # the planner cannot take 0
        del os.environ["nnUNet_n_proc_DA"]  # noqa: SIM112
    (entry,) = entry_points(group="console_scripts", name=argv[0])
    try:
        sys.exit(entry.load()())
    finally:
        for worker in multiprocessing.active_children():  # a fork would wait for joblib's, which idle for minutes
            worker.terminate()


class Ledger:
    """`results/NAME.json`: an entry for each finished job. Delete one to have it measured again."""

    def __init__(self, bench: Bench, name: str) -> None:
        self.bench, self.name, self.file = bench, name, RESULTS / f"{name}.json"

    def read(self) -> Json:
        return read_json(self.file) if self.file.exists() else {}

    def once(self, job: str, measure: Callable[[], Any], wait: bool = True) -> Any:
        """The job's entry. Without `wait`, None if another process is at it."""
        with self.bench.claimed(f"{self.name}/{job}", wait) as mine:
            if mine and job not in self.read():
                entry = measure()
                print(job, entry, flush=True)
                with self.bench.claimed(self.name):
                    write_json(self.file, dict(sorted((self.read() | {job: entry}).items())))
        return self.read().get(job)

    def work_through(self, jobs: Mapping[str, Callable[[], Any]]) -> None:
        for job, measure in jobs.items():
            self.once(job, measure, wait=False)

    def seeds(self, prefix: str) -> list[Json]:
        return [entry for job, entry in self.read().items() if re.fullmatch(rf"{re.escape(prefix)}/\d+", job)]

    def rows(self) -> dict[str, list[Json]]:
        return {row: self.seeds(row) for row in dict.fromkeys(job.rpartition("/")[0] for job in self.read())}


def spread(runs: Sequence[Json], key: str, digits: int = 3) -> str:
    values = [run[key] for run in runs]
    return f"{mean(values):.{digits}f}" + (f" ± {stdev(values):.{digits}f}" if len(values) > 1 else "")


@dataclass(frozen=True)
class Setting:
    """A dataset, and the small network and patch that are trained on it."""

    dataset: str
    configuration: str
    widths: Sequence[int]
    patch: Sequence[int]
    batch: int
    source: str = "nnUNetResEncUNetMPlans"
    write: Callable[[Path, Path], Json | None] | None = None
    """Makes the raw dataset from the folder of the public ones, and may return its only fold."""


@dataclass(frozen=True)
class Arm:
    name: str
    experiment: Json = field(default_factory=dict)
    trainer: str = "nnUNetTrainerTopo"


class Run:
    """One fold of one arm."""

    def __init__(
        self, bench: Bench, setting: Setting, arm: Arm, steps: int, seed: int, epochs: int = EPOCHS, fold: int = 0
    ) -> None:
        self.bench, self.setting, self.arm, self.fold = bench, setting, arm, fold
        self.plans = f"{arm.name}_{steps}_{seed}" + (f"_{fold}" if fold else "")
        self.budget = {"epochs": epochs, "iterations_per_epoch": steps // epochs, "seed": seed}
        self.folder = bench.results / setting.dataset / f"{arm.trainer}__{self.plans}__{setting.configuration}"
        self.labels = bench.raw / setting.dataset / "labelsTs"
        self.validation = self.folder / f"fold_{fold}/validation"
        self.validation_labels = bench.preprocessed / setting.dataset / "gt_segmentations"
        self._model = ("-tr", arm.trainer, "-p", self.plans, "-device", bench.device)

    def plan(self) -> None:
        setting, own = self.setting, self.arm.experiment
        sizes = {"patch_size": setting.patch, "batch_size": setting.batch, "validation_iterations": 1}
        experiment = own | {
            "network": {"widths": setting.widths} | own.get("network", {}),
            "training": sizes | self.budget | own.get("training", {}),
        }
        file = self.bench.root / "experiments" / setting.dataset / f"{self.plans}.yaml"
        write_json(file, experiment)  # JSON is YAML
        options = ("-c", setting.configuration, "--from", setting.source, "--name", self.plans)
        self.bench.run("nnunet-topo", "plan", setting.dataset, "--experiment", file, *options)

    def train(self) -> Json:
        """Unless that is done. An interrupted run starts again, so that its time is whole."""
        setting, cost = self.setting, self.folder / "cost.json"
        if not cost.exists():
            self.plan()
            start = child_seconds()
            self.bench.run("nnUNetv2_train", setting.dataset, setting.configuration, self.fold, *self._model, "--npz")
            steps = self.budget["epochs"] * self.budget["iterations_per_epoch"]
            minutes = (child_seconds() - start) / 60
            device = self.bench.device
            precision = "fp16" if device == "cuda" else "bf16" if has_bf16() else "fp32"
            write_json(cost, {"steps": steps, "device": device, "precision": precision, "core_minutes": minutes})
        return read_json(cost)

    def predict(self, *options: object, name: str = "test") -> Path:
        out, setting = self.folder / name, self.setting
        if not out.with_suffix(".done").exists():
            self.train()
            images = self.bench.raw / setting.dataset / "imagesTs"
            model = ("-d", setting.dataset, "-c", setting.configuration, "-f", self.fold, *self._model)
            options = (*options, "--save_probabilities", "-npp", 0, "-nps", 0)
            self.bench.run("nnUNetv2_predict", "-i", images, "-o", out, *model, *options)
            out.with_suffix(".done").touch()
        return out

    def scores(self, predictions: Path, keys: Sequence[str], *options: object, labels: Path | None = None) -> Json:
        summary = predictions.with_suffix(".scores.json")
        self.bench.run("nnunet-topo", "evaluate", predictions, labels or self.labels, *options, "--json", summary)
        found = read_json(summary)["foreground_mean"]
        return {key: found[key] for key in keys if key in found}

    def validation_scores(self, keys: Sequence[str], *options: object) -> Json:
        self.train()
        return self.scores(self.validation, keys, "--common-only", *options, labels=self.validation_labels)


def relative_costs(bench: Bench, setting: Setting, arms: Sequence[Arm], rounds: int = 30) -> dict[str, float]:
    """The CPU time of each arm's steps over the first arm's, with data loading, across the whole schedule.

    The arms take turns step by step, because a shared machine's speed drifts by more than they differ.
    """
    trainers, seconds = {}, {arm.name: 0.0 for arm in arms}
    for arm in arms:
        run = Run(bench, setting, arm, steps=rounds, seed=0, epochs=rounds)
        run.plan()
        trainers[arm.name] = trainer = ready_trainer(setting.dataset, setting.configuration, arm.trainer, run.plans)
        trainer.train_step(next(trainer.dataloader_train))
    for epoch, (name, trainer) in product(range(rounds), trainers.items()):
        trainer.current_epoch = epoch
        trainer.on_train_epoch_start()
        start = time.process_time()
        trainer.train_step(next(trainer.dataloader_train))
        seconds[name] += time.process_time() - start
    return {name: each / seconds[arms[0].name] for name, each in seconds.items()}


def ready_trainer(dataset: str, configuration: str, name: str, plans: str, device: str = "cpu") -> Any:
    """Ready for its first step."""
    trainer = get_trainer_from_args(dataset, configuration, 0, name, plans, device=torch.device(device))
    trainer.on_train_start()
    trainer.on_train_epoch_start()
    return trainer
