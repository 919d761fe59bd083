"""Every benchmark of speed on a CPU, one after another, each in a process of its own."""

import subprocess
import sys

from benchmarks.common import run_parser

ON_THEIR_OWN_INPUTS = ("losses", "perceptual", "sweep", "scorer")
ON_DATASETS = ("repair", "interfaces", "step --device cpu", "step --device cpu --variants")

if __name__ == "__main__":
    run_parser(__doc__).parse_args()
    for command in (*ON_THEIR_OWN_INPUTS, *ON_DATASETS):
        options = sys.argv[1:] if command in ON_DATASETS else []
        subprocess.run([sys.executable, "-m", *f"benchmarks.{command}".split(), *options], check=True)
