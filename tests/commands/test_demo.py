from nnunet_topo.commands.main import main
from nnunet_topo.files import read_json


def test_the_demo_learns_held_out_sheets_and_keeps_to_its_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("nnUNet_results", str(tmp_path / "mine"))
    assert main(["demo", "a demo"]) == 0
    assert "epoch 10/10: pseudo Dice 0." in capsys.readouterr().out
    assert read_json(tmp_path / "a demo/scores.json")["foreground_mean"]["Dice"] >= 0.8
    assert [path.name for path in tmp_path.iterdir()] == ["a demo"]


def test_the_demo_leaves_a_folder_with_other_files_alone(tmp_path, capsys):
    (tmp_path / "scores.json").write_text("mine")
    assert main(["demo", str(tmp_path)]) == 1
    assert "holds other files" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
