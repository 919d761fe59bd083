"""What the benchmarks share: where the data is, and timing."""

import argparse
import resource
import time
from collections.abc import Callable
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
RESULTS = Path(__file__).resolve().parent / "results"


def run_parser(description: str, device: str | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=SHARED / "data", help="the folder of the public datasets")
    parser.add_argument("--work", type=Path, default=Path("benchmark-runs"), help="where runs are kept and resumed")
    if device:
        parser.add_argument("--device", choices=("cpu", "cuda"), default=device)
    return parser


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
