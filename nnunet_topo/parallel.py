"""Working on cases side by side."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed

from nnunet_topo.cores import usable_cores

_Result = TypeVar("_Result")
_MOST_WORKERS = 8  # each holds a case in memory


def worker_count(wanted: int | None) -> int:
    return wanted or min(usable_cores(), _MOST_WORKERS)


def in_parallel(
    function: Callable[..., _Result], jobs: Sequence[tuple[Any, ...]], workers: int | None
) -> Iterator[_Result]:
    """Yield the results in order. With one worker or one job, no process is started."""
    processes = min(worker_count(workers), len(jobs))
    return Parallel(processes, return_as="generator")(delayed(function)(*job) for job in jobs)
