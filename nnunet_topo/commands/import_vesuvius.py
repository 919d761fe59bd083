"""Make the Vesuvius competition's download an nnU-Net raw dataset, without copying its volumes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from nnunet_topo.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SRC", help="holds train_images, train_labels and train.csv")
    parser.add_argument("number", type=int, metavar="DATASET_ID", help="a free number from 1 to 999")
    parser.add_argument("--folds-by-scroll", action="store_true", help="never train and validate on the same scroll")


def run(arguments: Namespace) -> None:
    from nnunet_topo.datasets import vesuvius
    from nnunet_topo.files import write_json
    from nnunet_topo.workspace import nnunet_folder

    source, prefix = arguments.source, f"Dataset{arguments.number:03d}_"
    roots = [nnunet_folder(variable) for variable in ("nnUNet_raw", "nnUNet_preprocessed")]
    if not 0 < arguments.number < 1000 or any(any(root.glob(f"{prefix}*")) for root in roots):
        raise InputError(f"The dataset number {arguments.number} is taken, or not from 1 to 999. Choose another.")
    raw, preprocessed = (root / f"{prefix}VesuviusSurface" for root in roots)
    cases, scrolls = vesuvius.training_cases(source), vesuvius.listed_scrolls(source)
    folds = None
    if arguments.folds_by_scroll:
        if unlisted := [case for case in cases if case not in scrolls]:
            raise InputError(f"{source / 'train.csv'} gives no scroll for {', '.join(unlisted[:10])}.")
        folds = vesuvius.folds_by_scroll({case: scrolls[case] for case in cases})

    vesuvius.link_dataset(source, raw)
    print(f"Linked {len(cases)} volumes into {raw}. Keep the download where it is.")
    if absent := sorted(scrolls.keys() - cases):
        print(f"In train.csv but without files, so left out ({len(absent)}): {', '.join(absent)}")
    if folds:
        write_json(preprocessed / "splits_final.json", folds)
        print(
            f"Wrote {len(folds)} folds, which validate on {', '.join(str(len(fold['val'])) for fold in folds)} volumes."
        )
    print(f"Next: nnUNetv2_plan_and_preprocess -d {arguments.number} -c 3d_fullres")
