"""Measure a dataset's labels, and show what `auto` trains."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="number or name of a preprocessed dataset")
    parser.add_argument("-c", dest="configuration", metavar="CONFIG", help="default: 3d_fullres, or else 2d")
    parser.add_argument("--from", dest="source", default="nnUNetPlans", metavar="PLANS", help="default: %(default)s")
    parser.add_argument("--json", type=Path, metavar="F", help="also write the measures to this file")


def run(arguments: Namespace) -> None:
    from nnunet_topo.experiment import load_experiment
    from nnunet_topo.files import read_json, write_json
    from nnunet_topo.planning.auto import Auto
    from nnunet_topo.planning.dataset import Preprocessed, find_plans
    from nnunet_topo.planning.fingerprint import fingerprint
    from nnunet_topo.planning.geometry import TINY

    path = find_plans(arguments.dataset, arguments.source)
    plans, dataset_json = read_json(path), read_json(path.with_name("dataset.json"))
    names = [arguments.configuration] if arguments.configuration else list(plans["configurations"])
    candidates = [Preprocessed(plans, name, dataset_json) for name in names]
    data = max(candidates, key=lambda each: (each.is_on_disk, each.name == "3d_fullres"))
    found = fingerprint(data)

    def voxels(width: float | None) -> str:
        return "none seen" if width is None else f"{width:.1f} voxels"

    axis = "none stands out"
    if found.thin_axis is not None:
        axis = f"{found.thin_axis} (axis {plans['transpose_forward'][found.thin_axis]} of the files)"
    lines = {
        "thickness": voxels(found.thickness),
        "extent": "none seen" if found.extent is None else f"{found.extent:.0f} (about 4 for a ball)",
        "gap between structures": voxels(found.gap),
        "foreground share": f"{found.foreground_share:.1%}",
        "normals by axis": " / ".join(f"{share:.0%}" for share in found.normal_share),
        "thin axis": axis,
        "tiny features": f"{found.tiny_share:.0%} of pieces and enclosed holes are under {TINY} voxels",
    }
    damages = {"resampling": found.resampling, "rotation and scaling": found.augmentation}
    damages |= {f"supervision at {scale}": damage for scale, damage in found.supervision.items()}
    print(f"{plans['dataset_name']}, {data.name}: {found.crops} crops from {found.cases} cases, as preprocessed")
    for title, text in lines.items():
        print(f"  {title:<26}{text}")
    print(f"{'Damage to the topology':<28}{'crops changed':>13}{'Betti change a feature':>25}")
    for title, damage in damages.items():
        print(f"  {title:<26}{damage.crops_changed:>13.0%}{damage.betti_change:>25.2f}")
    auto = Auto(data)
    terms = load_experiment("auto", auto).loss.describe()
    print("What auto chooses", *auto.reasons, sep="\n  ")
    print("Its weights", *terms, sep="\n  ")
    if arguments.json:
        write_json(arguments.json, found.model_dump())
