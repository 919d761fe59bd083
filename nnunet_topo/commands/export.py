"""Write a run as a model folder that nnU-Net loads without this package."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="RUN", help="a TRAINER__PLANS__CONFIGURATION folder")
    parser.add_argument("out", type=Path, metavar="OUT", help="a new folder")


def run(arguments: Namespace) -> None:
    from nnunet_topo.training.export import export_run

    written = export_run(arguments.source, arguments.out)
    folds = sorted({path.parent.name.removeprefix("fold_") for path in written})
    print(f"Wrote {len(written)} checkpoint(s). Predict with:")
    print(f"  nnUNetv2_predict_from_modelfolder -m {arguments.out} -f {' '.join(folds)} -i IN -o OUT")
