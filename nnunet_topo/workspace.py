"""nnU-Net's three folders: the user's own, or a set under one root with the stock commands run against it."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Callable, Mapping
from pathlib import Path

from nnunet_topo.errors import InputError


def nnunet_folder(variable: str) -> Path:
    if not os.environ.get(variable):
        raise InputError(f"The environment variable {variable} is not set. Set it as nnU-Net's own commands need it.")
    return Path(os.environ[variable])


class Workspace:
    """Used by the demo, the benchmarks and the tests, so that none touches a user's own nnU-Net folders."""

    def __init__(self, root: Path, settings: Mapping[str, str] | None = None) -> None:
        self.root = root.resolve()
        self.raw, self.preprocessed, self.results = (self.root / name for name in ("raw", "preprocessed", "results"))
        for folder in (self.raw, self.preprocessed, self.results):
            folder.mkdir(parents=True, exist_ok=True)
        self.variables = {
            "nnUNet_raw": str(self.raw),
            "nnUNet_preprocessed": str(self.preprocessed),
            "nnUNet_results": str(self.results),
            "PYTHONUNBUFFERED": "1",
            **(settings or {}),
        }

    def start(self, command: str, *arguments: object) -> "subprocess.Popen[str]":
        """Start a command of this Python environment, with both output streams on `stdout`."""
        variables = os.environ | self.variables
        variables.setdefault("OMP_WAIT_POLICY", "passive")  # on a busy machine, spinning threads stall one another
        if command == "nnUNetv2_train":  # on few cores loaders only compete with training; the planner cannot take 0
            variables.setdefault("nnUNet_n_proc_DA", "0")
        program = shutil.which(command, path=sysconfig.get_path("scripts")) or command
        return subprocess.Popen(
            [program, *map(str, arguments)],
            cwd=self.root,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def run(self, command: str, *arguments: object, on_line: Callable[[str], None] | None = None) -> str:
        """Return the command's output. If it fails, raise `ChildProcessError` with the end of that output."""
        lines = []
        with self.start(command, *arguments) as process:
            for line in process.stdout or ():
                lines.append(line)
                if on_line:
                    on_line(line)
        if process.returncode:
            raise ChildProcessError(f"{command} failed:\n{''.join(lines[-30:])}")
        return "".join(lines)
