import re

import numpy as np
import pytest
import tifffile
from scipy import stats

from nnunet_topo.commands.main import main
from tests.losses.shapes import sheets, with_defect

HOSTILE = "<img src=x onerror=alert(1)>&"


def command(*arguments):
    return main([*map(str, arguments), "--workers", "1"])


def save(folder, **masks):
    folder.mkdir(parents=True, exist_ok=True)
    for name, mask in masks.items():
        tifffile.imwrite(folder / f"{name}.tif", np.asarray(mask, np.uint8))
    return folder


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_report_names_each_defect_and_shows_case_names_as_text(tmp_path, ndim):
    defects = {"speck": "speck", "break": "break", HOSTILE: "bridge"} | ({"hole": "hole"} if ndim == 3 else {})
    predictions = save(tmp_path / "p", **{name: with_defect(defect, 2, ndim) for name, defect in defects.items()})
    labels = save(tmp_path / "l", **dict.fromkeys(defects, sheets(ndim)))
    images = save(tmp_path / "i", **{f"{name}_0000": sheets(ndim) * 99 for name in defects})
    outputs = ("--report", tmp_path / "report.html", "--images", images, "--error-maps", tmp_path / "maps")
    assert command("evaluate", predictions, labels, *outputs) == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert sorted(re.findall(r"<b>(.*?)</b> at \(", page)) == sorted(defects.values())
    assert page.count("data:image/png") == len(defects) * (3 if ndim == 3 else 1)
    assert HOSTILE not in page and "&lt;img src=x onerror=alert(1)&gt;&amp;" in page and "http" not in page
    errors = tifffile.imread(tmp_path / "maps/speck.tif")
    assert errors[(23, 16, 16)[:ndim]] == 4 and not errors[:20].any()
    assert command("evaluate", predictions, labels, "--error-maps", labels) == 1


def test_compare_gives_paired_intervals_on_the_common_cases(tmp_path, capsys):
    def with_specks(count):
        mask = sheets(2).numpy().copy()
        mask[20, : 3 * count : 3] = True
        return mask

    labels = save(tmp_path / "labels", **dict.fromkeys("abcd", sheets(2)))
    first = save(tmp_path / "first", **dict(zip("abcd", map(with_specks, (5, 7, 9, 1)))))
    second = save(tmp_path / HOSTILE, **dict(zip("abc", map(with_specks, (1, 2, 3)))))
    assert command("compare", first, second, "--labels", labels, "--report", tmp_path / "page.html") == 0
    low, high = stats.ttest_rel([1, 2, 3], [5, 7, 9]).confidence_interval()
    expected, shown = f"-5 [{low:+.1f}, {high:+.1f}] better", capsys.readouterr().out
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert expected in shown and "(1): d" in shown and expected in page and HOSTILE not in page
    assert command("compare", first, second) == 1


def test_runs_are_compared_and_tuned_on_their_finished_folds(lab, capsys):
    lab.use("sheets").plan()
    runs = [lab.train("--npz", configuration=name).parent for name in ("2d", "3d_fullres")]
    lab.train(fold=1, configuration="2d")
    capsys.readouterr()
    assert command("compare", *runs) == 0
    assert "mean of 1 case(s)" in capsys.readouterr().out
    assert command("tune-repair", runs[1], "-o", lab.root / "recipe.yaml", "--metric", "score") == 0
    assert "label 1, borrow_topology" in capsys.readouterr().out
