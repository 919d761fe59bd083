"""Self-contained HTML pages. The templates escape everything that they are given."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from nnunet_topo.evaluation import defects
from nnunet_topo.evaluation.comparison import Row
from nnunet_topo.evaluation.summary import Summary
from nnunet_topo.files import written_aside
from nnunet_topo.report import wording

PICTURES = 900  # in a report, so that it stays under 10 MB
# From Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
_COLOURS = {
    defects.MISSED: ("missed: label only", (86, 180, 233)),
    defects.EXTRA: ("extra: prediction only", (230, 159, 0)),
    defects.AGREED: ("both", (240, 240, 240)),
    defects.IGNORED: ("ignored or outside", (70, 50, 90)),
}


def write_report(summary: Summary, path: Path) -> None:
    means = [summary.mean(structure) for structure in summary.structures]
    rows = wording.worst_first(summary)
    found = {(case.pair.name, s.name): each for case in summary.cases for s, each in case.defects.items()}
    for row in rows:
        each = found.get((row["case"], row["class"]), [])
        row["tally"] = Counter(defect.name for defect in each).most_common()
        row["pictured"] = [defect for defect in each if defect.planes is not None]
        row["unpictured"] = len(each) - len(row["pictured"])
    _write(
        "report.html",
        path,
        summary=summary,
        means=means,
        titles={key: title for key, title in wording.TITLES.items() if any(key in mean for mean in means)},
        rows=rows,
        columns=wording.case_columns(rows),
        notes=wording.notes(summary),
        legend=list(_COLOURS.values()),
    )


def write_comparison(names: Sequence[str], rows: Sequence[Row], summaries: Sequence[Summary], path: Path) -> None:
    cases = list(zip((case.pair.name for case in summaries[0].cases), zip(*(each.by_case() for each in summaries))))
    _write("comparison.html", path, names=names, rows=rows, cases=cases, titles=wording.COMPARED_TITLES)


def _write(template: str, path: Path, **content: Any) -> None:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(
        number=wording.number, difference=wording.difference, picture=_picture, **content
    )
    with written_aside(path) as aside:
        aside.write_text(page, encoding="utf-8", errors="replace")


def _picture(plane: np.ndarray) -> str:
    """One pixel a voxel; the page enlarges it. The image, if any, shows through."""
    state, grey = plane
    pixels = np.repeat(0.6 * grey[..., None], 3, axis=-1)
    for value, (_, colour) in _COLOURS.items():
        pixels[state == value] = 0.8 * np.array(colour) + 0.2 * (
            grey[state == value, None] if grey.any() else np.array(colour)
        )
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
