import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file
from torchvision.models import vgg
from torchvision.transforms.functional import normalize

from nnunet_topo.errors import InputError
from nnunet_topo.losses import Objective
from nnunet_topo.networks.output import NetworkOutput
from nnunet_topo.networks.vgg import VggFeatures
from tests.losses.shapes import labels_of, logits_of, sheets, with_defect


def perceptual(**options):
    return Objective({"perceptual": {"weight": 1, "share": 1, **options}}, ignore_label=2, full_precision=True)


def test_scattered_mistakes_cost_more_than_one_of_the_same_size():
    """Figure 2 of the paper, with ImageNet weights."""
    try:
        objective = perceptual(backbone="vgg16")
    except InputError:
        pytest.skip("needs the weights timm/vgg16.tv_in1k")
    label = torch.zeros(96, 96, dtype=torch.bool)
    label[20:23] = label[60:63] = True
    one_gap, breaks, one_blob, specks = (label.clone() for _ in range(4))
    one_gap[20:23, 30:54] = False
    breaks[20:23, 2::8] = breaks[60:63, 2::8] = False
    one_blob[36:44, 40:49] = True
    specks[30:56:10, 2::4] = True
    cross_entropy = Objective({"cross_entropy": 1})
    for compact, scattered in ((one_gap, breaks), (one_blob, specks)):
        pair = [(logits_of(mask, 10), labels_of(label)) for mask in (compact, scattered)]
        assert cross_entropy(*pair[0]).item() == pytest.approx(cross_entropy(*pair[1]).item())
        assert objective(*pair[1]) > 1.5 * objective(*pair[0])


@pytest.mark.parametrize("ending", [".pth", ".safetensors"])
def test_the_features_are_those_of_torchvision_s_vgg19(vgg19_file, tmp_path, ending):
    state = torch.load(vgg19_file)
    if ending == ".safetensors":
        save_file(state, vgg19_file := tmp_path / "vgg19.safetensors")
    with torch.device("meta"):
        reference = vgg.vgg19()
    reference.load_state_dict(state, strict=False, assign=True)
    images = torch.rand(2, 1, 24, 20)
    coloured = normalize(images.expand(-1, 3, -1, -1), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    found = VggFeatures("vgg19", ["conv1_2", "conv2_2", "conv3_4"], str(vgg19_file))(images)
    torch.testing.assert_close(found, [reference.features[:end](coloured) for end in (4, 9, 18)], atol=1e-3, rtol=1e-3)


def test_a_missing_or_wrong_file_is_refused(vgg19_file, tmp_path):
    (tmp_path / "cut.pth").write_bytes(vgg19_file.read_bytes()[:1000])
    (tmp_path / "page.safetensors").write_text("<html>")
    torch.save({"conv.weight": torch.zeros(1)}, tmp_path / "other.pth")
    for name in ("none.pth", "cut.pth", "page.safetensors", "other.pth"):
        with pytest.raises(InputError, match=name):
            perceptual(file=str(tmp_path / name))
    with pytest.raises(InputError, match="backbone"):
        perceptual(file=str(vgg19_file), backbone="vgg16")
    with pytest.raises(InputError, match="vgg16 has no conv3_4"):
        perceptual(backbone="vgg16", layers=["conv3_4"])


def test_offline_and_uncached_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    script = "from nnunet_topo.networks.vgg import VggFeatures; VggFeatures('vgg19', ['conv1_1'], None)"
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "InputError" in error and "loss.perceptual.file" in error


def test_a_sheet_that_runs_on_under_the_ignore_label_is_free(small_vgg):
    labels = labels_of(sheets(2)).clone()
    labels[..., 20:] = 2
    assert perceptual(**small_vgg)(logits_of(sheets(2), 60), labels) < 1e-12


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_slices_that_lie_along_the_sheets_weigh_nothing(small_vgg, axis):
    """Across flat sheets, every slice is the same 2D picture."""
    objective = perceptual(**small_vgg)
    in_3d = objective(logits_of(with_defect("fused", 1).movedim(0, axis)), labels_of(sheets().movedim(0, axis)))
    pictures = [logits_of(with_defect("fused", 1, 2)), labels_of(sheets(2))]
    upright, turned = objective(*pictures), objective(*(x.transpose(2, 3) for x in pictures))
    assert in_3d.item() == pytest.approx([upright, (upright + turned) / 2, turned][axis].item(), rel=1e-3)


def test_the_label_s_features_are_computed_once_and_vgg_is_in_no_state_dict(small_vgg):
    objective, calls = perceptual(**small_vgg), []
    objective._scalar_terms["perceptual"].vgg.register_forward_hook(lambda *_: calls.append(1))
    one_pass = NetworkOutput(logits_of(sheets(2)))
    labels = labels_of(sheets(2))
    objective(one_pass._replace(earlier_passes=(one_pass, one_pass)), labels, trusted=labels >= 0)
    assert len(calls) == 3 + 1
    assert not objective.state_dict()
