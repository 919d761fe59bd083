"""Scoring many cases, and the files that hold the result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from nnunet_topo.datasets.cases import Pair
from nnunet_topo.datasets.label_scheme import LabelScheme, Structure
from nnunet_topo.evaluation.case import CaseResult, Settings, Showing, absent_scores, score_case
from nnunet_topo.metrics.overlap import Scores
from nnunet_topo.parallel import in_parallel, worker_count


@dataclass(frozen=True)
class Summary:
    cases: Sequence[CaseResult]
    structures: Sequence[Structure]
    scheme: LabelScheme
    settings: Settings
    not_scored: Sequence[Path] = ()

    def mean(self, structure: Structure) -> Scores:
        return _mean(case.scores[structure] for case in self.cases)

    def as_json(self) -> dict[str, Any]:
        """In the shape of nnU-Net's `summary.json`."""
        return {
            "foreground_mean": _mean(map(self.mean, self.structures)),
            "mean": {structure.key: self.mean(structure) for structure in self.structures},
            "metric_per_case": [
                {
                    "prediction_file": str(case.pair.prediction),
                    "reference_file": str(case.pair.label),
                    "spacing": case.spacing,
                    "spacing_source": case.spacing_source,
                    "metrics": {structure.key: case.scores[structure] for structure in self.structures},
                }
                for case in self.cases
            ],
            "not_scored": list(map(str, self.not_scored)),
            "settings": {
                **asdict(self.settings),
                "ignore_label": self.scheme.ignore_label,
                "dataset_json": self.scheme.source and str(self.scheme.source),
            },
        }

    def score_rows(self) -> list[dict[str, Any]]:
        return [
            {"case": case.pair.name, "class": structure.name, **case.scores[structure]}
            for case in self.cases
            for structure in self.structures
        ]

    def by_case(self) -> list[Scores]:
        """Each case's mean over the classes."""
        return [_mean(case.scores.values()) for case in self.cases]

    def location_rows(self) -> list[dict[str, Any]]:
        return [
            {"case": case.pair.name, "class": structure.name, "defect": defect.name}
            | {"kind": defect.feature.kind, "dimension": defect.feature.dimension}
            | dict(zip("xyz", defect.feature.voxel[::-1]))
            for case in self.cases
            for structure, defects in case.defects.items()
            for defect in defects
        ]


def evaluate(
    pairs: Sequence[Pair],
    scheme: LabelScheme,
    settings: Settings,
    *,
    showing: Showing | None = None,
    not_scored: Sequence[Path] = (),
    workers: int | None = None,
    on_case: Callable[[], None] = lambda: None,
) -> Summary:
    """Score cases side by side in `workers` processes; cores that this leaves idle work within each case."""
    threads = min(max(worker_count(workers) // len(pairs), 1), 4)
    cases = []
    for case in in_parallel(score_case, [(pair, scheme, settings, showing, threads) for pair in pairs], workers):
        cases.append(case)
        on_case()
    seen = sorted({structure for case in cases for structure in case.scores}, key=lambda structure: structure.values)
    structures = scheme.structures or seen or [Structure.of_value(1)]
    for case in cases:
        for structure in set(structures) - case.scores.keys():
            case.scores[structure] = absent_scores(case.ndim, settings)
    return Summary(cases, structures, scheme, settings, not_scored)


def _mean(rows: Iterable[Scores]) -> Scores:
    """Undefined values are left out, as nnU-Net leaves out its NaN."""
    columns: dict[str, list[float]] = {}
    for row in rows:
        for key, value in row.items():
            columns.setdefault(key, []).extend([] if value is None else [value])
    return {key: fmean(values) if values else None for key, values in columns.items()}
