"""The plain command on Dataset502's untouched stock plans, as far as its first checkpoint, and a prediction from it."""

from benchmarks.common import RESULTS, child_seconds, run_parser, workspace
from nnunet_topo.files import read_json, write_json

DATASET = "Dataset502_FibsemMembranes3D"


def main() -> None:
    space = workspace(run_parser(f"{__doc__} Run benchmarks.real_data first, which preprocesses.").parse_args().work)
    start = child_seconds()
    with space.start("nnUNetv2_train", 502, "3d_fullres", 0, "-tr", "nnUNetTrainerTopo") as training:
        if not any("Epoch 1" in line for line in training.stdout):
            raise SystemExit("Training stopped within its first epoch; see its log.")
        training.kill()
    minutes = (child_seconds() - start) / 60
    out, raw = space.root / "predictions" / DATASET / "stock_plans", space.raw / DATASET
    model = ("-d", 502, "-c", "3d_fullres", "-f", 0, "-tr", "nnUNetTrainerTopo", "-chk", "checkpoint_best.pth")
    space.run("nnUNetv2_predict", "-i", raw / "imagesTs", "-o", out, *model, "-device", "cpu", "--disable_tta")
    print(space.run("nnunet-topo", "evaluate", out, raw / "labelsTs", "--json", out / "scores.json"))
    dice = read_json(out / "scores.json")["foreground_mean"]["Dice"]
    write_json(RESULTS / "stock_plans.json", {"core_minutes": minutes, "Dice": dice})


if __name__ == "__main__":
    main()
