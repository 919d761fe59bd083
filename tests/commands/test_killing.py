"""A file that only ever gets its final name by a rename is whole, whenever the command is killed."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def files_opened_for_writing():
    opened, is_on = set(), True

    def hook(event, arguments):
        if is_on and event == "open" and not isinstance(arguments[0], int) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            opened.add(Path(os.fsdecode(arguments[0])).absolute())

    sys.addaudithook(hook)  # there is no way to remove one
    try:
        yield opened
    finally:
        is_on = False


def test_no_command_writes_under_a_final_name(lab):
    lab.use("sheets").plan(training={"epochs": 1})
    predictions, labels, out = lab.train("--npz") / "validation", lab.raw / lab.dataset / "labelsTr", lab.root / "out"
    outputs = [
        each for name in ("json", "csv", "locations", "report", "error-maps") for each in (f"--{name}", out / name)
    ]
    commands = [
        ("inspect", 1, "--json", out / "inspected.json"),
        ("plan", 1, "--experiment", "stock"),
        ("evaluate", predictions, labels, "--common-only", *outputs, "--workers", 1),
        ("tune-repair", lab.run_folder(), "-o", out / "recipe.yaml", "--workers", 1),
        ("repair", predictions, out / "repaired", "--recipe", out / "recipe.yaml", "--workers", 1),
        ("compare", predictions, out / "repaired", "--labels", labels, "--report", out / "both.html", "--workers", 1),
        ("export", lab.run_folder(), out / "exported"),
    ]
    for command in commands:
        with files_opened_for_writing() as opened:
            assert lab.call("nnunet-topo", *command) == 0
        ours = {path for path in opened if path.is_relative_to(lab.root)}
        assert ours and not [path for path in ours if path.exists()], command
