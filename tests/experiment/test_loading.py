import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnunet_topo.commands.main import main
from nnunet_topo.errors import InputError
from nnunet_topo.experiment import load_experiment, packaged_names, parse_experiment, storage
from nnunet_topo.experiment.schedule import weight_at

TEXT = """\
# épaisseur
extends: thin_manifold
loss:
  dice: 1
  cross_entropy: 0
  tversky: {alpha: 0.2}
  topology: {weight: {0.1: 0, 0.3: 5e-1}, sizes: [3, 9]}
training: {epochs: 2e1, learning_rate: 1e-4}
"""


def load(tmp_path, content):
    (tmp_path / "mine.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_experiment(tmp_path / "mine.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_keys_merge_one_by_one_however_notepad_saved_them(tmp_path, encoding, newline):
    experiment = load(tmp_path, TEXT.replace("\n", newline).encode(encoding))
    assert {name: term.model_dump() for name, term in experiment.loss.terms().items()} == {
        "dice": {"weight": 1},
        "tversky": {"weight": 0.3, "alpha": 0.2, "beta": 0.6},
        "topology": {"weight": {0.1: 0, 0.3: 0.5}, "sizes": [3, 9], "element": "anisotropic"},
    }
    assert (experiment.training.epochs, experiment.training.learning_rate) == (20, 1e-4)


def test_a_file_extends_auto_unless_it_names_another(tmp_path):
    assert load(tmp_path, "") == load_experiment("auto")
    assert load(tmp_path, "loss: {topology: {0: 2}}").loss.topology.weight == {0: 2}
    (tmp_path / "base.yaml").write_text("extends: stock\ntraining: {epochs: 7}")
    experiment = load(tmp_path, "extends: base.yaml")
    assert (list(experiment.loss.terms()), experiment.training.epochs) == (["dice", "cross_entropy"], 7)


def test_the_packaged_weights_are_the_published_ones():
    def weights(name):
        return [term.weight for term in load_experiment(name).loss.terms().values()]

    assert weights("thin_manifold") == weights("reference_unet") == [0.2, 0.5, 0.3]
    assert weights("dual_head") == [*weights("topology_preserving"), 0.5, 0.1]
    assert weights("topology_preserving") == [0.15, 0.15, 0.2, 0.15, 0.1, 0.15, 0.1]


@pytest.mark.parametrize(
    ("content", "key", "fix"),
    [
        ("los: {dice: 1}", "los", "Did you mean 'loss'"),
        ("epochs: 3", "epochs", "under `training:`"),
        ("loss: {topolgy: 1}", "loss.topolgy", "Did you mean 'topology'"),
        ("loss: {topology: {size: [3]}}", "loss.topology.size", "Did you mean 'sizes'"),
        ("loss: {surface: {wieght: 1}}", "loss.surface.wieght", "Did you mean 'weight'"),
        ("loss: {topology: {sizes: [4]}}", "loss.topology.sizes", "odd"),
        ("loss: {tversky: {alpha: 0.5}}", "loss.tversky", "Add `weight: 1`"),
        ("loss: {dice: -1}", "loss.dice", "0 or more"),
        ("loss: {dice: .nan}", "loss.dice", "finite"),
        ("loss:\n  dice: 0,5", "loss.dice", "number such as 0.5"),
        ("loss:\n  dice:", "loss.dice", "number such as 0.5"),
        ("loss: {dice: true}", "loss.dice", "number such as 0.5"),
        ("loss: {dice: {10: 0, 50: 1}}", "loss.dice", "not epochs"),
        ("loss: [dice]", "loss", "`key: value`"),
        ("loss: {distance: 1}", "loss.distance", "dual_head"),
        ("extends: stock\nloss: {dice: 0, cross_entropy: 0}", "loss", "at least one"),
        ("network: {architecture: dualhead}", "network.architecture", "'dual_head'"),
        ("network: {thin_axis: 1}", "thin_axis", "architecture: dual_head"),
        ("training: {epochs: 0}", "training.epochs", "greater than 0"),
        ("training: {patch_size: 64}", "training.patch_size", "list"),
        ("extends: thinmanifold", "extends", "Did you mean 'thin_manifold'"),
        ("extends: mine.yaml", "extends", "packaged"),
        ("loss:\n\tdice: 1", "line 2", "not tabs"),
        ("loss:\n  dice: 1\n  dice: 2", "line 3", "duplicate"),
        ("# épaisseur".encode("cp1252"), "", "Save it as UTF-8"),
        ("loss:\u00a0\n  dice: 1", "line 2", "no-break space"),
        ("just words", "", "colon"),
    ],
)
def test_a_bad_file_gets_one_line_with_the_file_the_key_and_the_fix(tmp_path, capsys, content, key, fix):
    (tmp_path / "mine.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert main(["plan", "1", "--experiment", str(tmp_path / "mine.yaml")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "mine.yaml" in line and key in line.partition("mine.yaml")[2] and fix in line


def test_a_mistake_is_blamed_on_the_file_that_holds_it(tmp_path):
    (tmp_path / "base.yaml").write_text("training: {epoch: 7}")
    with pytest.raises(InputError, match=r"base\.yaml: training\.epoch"):
        load(tmp_path, "extends: base.yaml")


@given(st.dictionaries(st.floats(0, 1), st.floats(0, 10), min_size=1, max_size=4), st.floats(0, 1))
def test_a_schedule_passes_through_its_points_and_survives_storage(points, progress):
    experiment = parse_experiment({"loss": {"surface": points}}, "test")
    stored = {storage.KEY: json.loads(json.dumps(storage.to_stored(experiment)))}
    weight = storage.from_configuration(stored, "test").loss.surface.weight
    assert {fraction: weight_at(weight, fraction) for fraction in points} == points
    assert min(points.values()) - 1e-9 <= weight_at(weight, progress) <= max(points.values()) + 1e-9


@pytest.mark.parametrize("name", packaged_names())
def test_a_stored_experiment_owes_nothing_to_auto_and_a_newer_format_is_refused(name):
    stored = storage.to_stored(load_experiment(name))
    assert storage.from_configuration({storage.KEY: stored}, "test") == load_experiment(name)
    with pytest.raises(InputError, match="Upgrade"):
        storage.from_configuration({storage.KEY: stored | {"format": 99}}, "test")
