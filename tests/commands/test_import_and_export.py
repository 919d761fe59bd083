import numpy as np
import pytest
import tifffile

from nnunet_topo.commands.main import main
from nnunet_topo.files import read_json
from tests.lab import sheet_cases


@pytest.fixture
def download(tmp_path):
    """Five volumes from three scrolls. The list, as a spreadsheet saves it, also names one that is not there."""
    for number, case in enumerate(sheet_cases().values()):
        for folder, volume in zip(("train_images", "train_labels"), case):
            (tmp_path / "download" / folder).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(tmp_path / "download" / folder / f"{number}.tif", volume, compression="lzw")
    (tmp_path / "download/train.csv").write_bytes(
        "id,scroll_id\r\n0,7\r\n1,7\r\n2,8\r\n3,8\r\n4,9\r\n55,9\r\n,\r\n".encode("utf-8-sig")
    )
    return tmp_path / "download"


def test_the_download_trains_with_folds_that_keep_each_scroll_together(lab, download, capsys):
    assert main(["import-vesuvius", str(download), "1", "--folds-by-scroll"]) == 0
    assert "left out (1): 55" in capsys.readouterr().out
    lab.dataset = "Dataset001_VesuviusSurface"
    assert all(file.is_symlink() for file in (lab.raw / lab.dataset).glob("*/*.tif"))
    lab.call(
        "nnUNetv2_plan_and_preprocess", "-d", 1, "-c", "3d_fullres", "-np", 1, "-npfp", 1, "--verify_dataset_integrity"
    )
    lab.plan()
    assert sorted(file.stem for file in lab.train(fold=1).glob("validation/*.tif")) == ["2", "3"]
    folds = read_json(lab.preprocessed / lab.dataset / "splits_final.json")
    assert [fold["val"] for fold in folds] == [["0", "1"], ["2", "3"], ["4"]] and folds[0]["train"] == ["2", "3", "4"]
    assert main(["import-vesuvius", str(download), "1"]) == 1


def test_an_incomplete_download_leaves_nothing_behind(lab, download, capsys):
    (download / "train_labels/3.tif").unlink()
    assert main(["import-vesuvius", str(download), "1"]) == 1
    assert "3 lack an image or a label" in capsys.readouterr().err
    assert not list(lab.raw.iterdir())


def test_an_exported_run_predicts_the_same_without_our_trainers(lab, monkeypatch):
    lab.use("sheets").plan(training={"precision": "full"})
    run, out = lab.train().parent, lab.root / "exported"
    ours = lab.predict("ours", "--save_probabilities")
    assert main(["export", str(run), str(out)]) == 0
    assert main(["export", str(run), str(out)]) == 1
    monkeypatch.delenv("nnUNet_extTrainer")
    options = ("-f", 0, "-device", "cpu", "-npp", 1, "-nps", 1, "--save_probabilities")
    lab.call(
        "nnUNetv2_predict_from_modelfolder",
        "-m",
        out,
        "-i",
        lab.raw / lab.dataset / "imagesTs",
        "-o",
        lab.root / "stock",
        *options,
    )
    np.testing.assert_array_equal(
        *(np.load(folder / "new.npz")["probabilities"] for folder in (ours, lab.root / "stock"))
    )
    assert b"nnunet_topo" not in (out / "fold_0/checkpoint_final.pth").read_bytes()


@pytest.mark.parametrize(
    ("sections", "reason"), [({"extends": "dual_head"}, "dual head"), ({"refinement": {"passes": 2}}, "refines")]
)
def test_other_networks_are_refused_with_the_reason(lab, capsys, sections, reason):
    lab.use("sheets").plan(**sections)
    lab.trainer().run_training()
    assert main(["export", str(lab.run_folder()), str(lab.root / "out")]) == 1
    assert reason in capsys.readouterr().err and not (lab.root / "out").exists()
