"""The competition score beside the `surface-distance` package, which computes one of its three parts.

Each figure comes from a process of its own, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.common import RESULTS, SHARED
from nnunet_topo.files import write_json


def _inputs(kind: str, case: Path) -> list[np.ndarray]:
    if kind == "noise":
        return list(np.random.default_rng(0).integers(2, size=(2, 320, 320, 320), dtype=np.uint8))
    with np.load(case) as file:
        pair = [file["prediction"], file["label"]]
    if kind == "ten times":  # mirrored, so that the sheets run on
        return [np.pad(x, [(0, round(n * 10 ** (1 / 3)) - n) for n in x.shape], "symmetric") for x in pair]
    return [np.ascontiguousarray(x.T) for x in pair] if kind == "transposed" else pair


def _measure(scorer: str, kind: str, threads: int, case: Path) -> dict[str, float]:
    from nnunet_topo.metrics import betti_matching, competition_score

    def score(prediction: np.ndarray, label: np.ndarray) -> None:
        if scorer == "competition_score":
            competition_score(prediction, label, threads=threads)
            return
        masks = ((prediction != 0) & (label != 2), label == 1)
        if scorer == "betti_matching":
            betti_matching(*masks)
        else:
            import surface_distance

            distances = surface_distance.compute_surface_distances(*masks, (1, 1, 1))
            surface_distance.compute_surface_dice_at_tolerance(distances, 2)

    score(*np.random.default_rng(0).integers(2, size=(2, 24, 24, 24), dtype=np.uint8))  # loads the compiled code
    pair = _inputs(kind, case)
    wall, cpu = time.perf_counter(), time.process_time()
    score(*pair)
    return {
        "seconds": time.perf_counter() - wall,
        "cpu_seconds": time.process_time() - cpu,
        "peak_gib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


JOBS = [
    ("competition_score", "sheets", 1),
    ("surface-distance", "sheets", 1),
    ("competition_score", "sheets", 2),
    ("competition_score", "transposed", 1),
    ("competition_score", "ten times", 1),
    ("competition_score", "noise", 1),
    ("betti_matching", "sheets", 1),
    ("betti_matching", "ten times", 1),
    ("betti_matching", "noise", 1),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", type=Path, default=SHARED / "score/golden/large_320_sheets.npz")
    case = parser.parse_args().case
    results = {}
    for scorer, kind, threads in JOBS:
        name = f"{scorer}, {kind}, {threads} thread(s)"
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results[name] = pool.submit(_measure, scorer, kind, threads, case).result()
        print(name, {key: round(value, 2) for key, value in results[name].items()}, flush=True)
    write_json(RESULTS / "scorer.json", results)


if __name__ == "__main__":
    main()
