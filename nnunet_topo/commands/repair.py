"""Apply a recipe to predictions."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from nnunet_topo.commands import options
from nnunet_topo.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="a file or a folder")
    parser.add_argument("out", type=Path, metavar="OUT", help="the folder for the repaired files")
    parser.add_argument("--recipe", type=Path, required=True, help="from tune-repair")
    options.add_workers(parser)


def run(arguments: Namespace) -> None:
    from nnunet_topo.datasets.cases import pair_cases
    from nnunet_topo.datasets.label_scheme import find_scheme
    from nnunet_topo.parallel import in_parallel
    from nnunet_topo.repair.applying import repair_file
    from nnunet_topo.repair.recipe import read_recipe
    from nnunet_topo.report.progress import progress_bar

    recipe, source, out = read_recipe(arguments.recipe), arguments.predictions, arguments.out
    pairs, strays = pair_cases(source, source)
    files = [pair.prediction for pair in pairs]
    if out.is_file() or any((out / file.name).resolve() == file.resolve() for file in files):
        raise InputError(
            f"{out} is a file or holds the predictions, which are never written over. Name another folder."
        )
    scheme = find_scheme(source, source, None, None)
    changed = 0
    with progress_bar("Repairing", len(files)) as advance:
        for voxels in in_parallel(repair_file, [(f, out / f.name, recipe, scheme) for f in files], arguments.workers):
            changed += voxels
            advance()
    print(f"Wrote {len(files)} file(s) to {out}; {changed:,} voxels changed.")
    if strays:
        print(f"Left out, as not masks: {', '.join(sorted({path.name for path in strays}))}")
