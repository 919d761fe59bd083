"""What the benchmarks share: where the data is, timing, and one run through the stock commands."""

import argparse
import resource
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from nnunet_topo.files import read_json, write_json
from nnunet_topo.workspace import Workspace

SHARED = Path(__file__).resolve().parents[2] / "shared"
RESULTS = Path(__file__).resolve().parent / "results"


def run_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=SHARED / "data", help="the folder of the public datasets")
    parser.add_argument("--work", type=Path, default=Path("benchmark-runs"), help="where runs are kept and resumed")
    return parser


def workspace(root: Path) -> Workspace:
    return Workspace(root, {"nnUNet_def_n_proc": "1"})


def best_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The least CPU time of several calls, after one to warm up. Meant for work on one thread."""
    work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def plan(space: Workspace, dataset: str, configuration: str, name: str, experiment: Any, source: str) -> None:
    if not (space.preprocessed / dataset / f"{name}.json").exists():
        file = space.root / "experiments" / dataset / f"{name}.yaml"
        write_json(file, experiment)  # JSON is YAML
        space.run(
            "nnunet-topo", "plan", dataset, "--experiment", file, "-c", configuration, "--from", source, "--name", name
        )


def train_and_predict(
    space: Workspace,
    dataset: str,
    configuration: str,
    plans: str,
    trainer: str = "nnUNetTrainerTopo",
    predict_options: Sequence[object] = (),
) -> tuple[Path, float]:
    """Train fold 0 and predict the test cases, unless that is done.

    Returns the predictions and the CPU minutes of the training command, start-up and final validation included.
    """
    out = space.root / "predictions" / dataset / plans
    timing, done = out.with_name(f"{plans}.timing.json"), out.with_name(f"{plans}.done")
    model = ("-tr", trainer, "-p", plans, "-device", "cpu")
    if not timing.exists():  # an interrupted run starts again, so that its time is whole
        start = child_seconds()
        space.run("nnUNetv2_train", dataset, configuration, 0, *model)
        write_json(timing, (child_seconds() - start) / 60)
    if not done.exists():
        images = space.raw / dataset / "imagesTs"
        options = ("-f", 0, *predict_options, "-npp", 0, "-nps", 0)
        space.run("nnUNetv2_predict", "-i", images, "-o", out, "-d", dataset, "-c", configuration, *model, *options)
        done.touch()
    return out, read_json(timing)
