import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

from nnunet_topo.experiment import parse_experiment
from nnunet_topo.files import read_json
from nnunet_topo.planning.architecture import activations
from nnunet_topo.planning.dataset import Preprocessed
from nnunet_topo.planning.rewriter import rewritten_configuration

PLANS = Path(__file__).resolve().parents[2] / "plans"
BASELINE = read_json(PLANS / "nnUNetResEncUNetMPlans.json")


def strides_of(lab, name="quick", configuration="3d_fullres"):
    return read_json(lab.folder / f"{name}.json")["configurations"][configuration]["architecture"]["arch_kwargs"][
        "strides"
    ]


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("kind", ["plain", "transposed"])
def test_the_axis_that_sheets_are_stacked_along_is_spared(lab, capsys, axis, kind):
    lab.use(f"across_{axis}_{kind}").plan(extends="dual_head")
    order = read_json(lab.folder / "quick.json")["transpose_forward"]
    assert order == ([0, 1, 2] if kind == "plain" else [2, 0, 1])
    assert strides_of(lab) == [[1, 1, 1], [1 if each == axis else 2 for each in order], [2, 2, 2]]
    assert strides_of(lab, configuration="2d") == [[1, 1], [2, 2], [2, 2]]
    assert f"spared at stage 1: axis {order.index(axis)}" in capsys.readouterr().out


def test_membranes_that_lie_every_way_have_no_thin_axis(lab, shared):
    (lab.raw / "Dataset001_Membranes").symlink_to(shared / "data/Dataset502_FibsemMembranes3D")
    lab.call("nnUNetv2_plan_and_preprocess", "-d", 1, "-c", "3d_fullres", "-np", 1, "-npfp", 1)
    lab.folder = lab.preprocessed / "Dataset001_Membranes"
    lab.plan(extends="dual_head")
    assert strides_of(lab)[1] == [2, 2, 2]


def test_the_user_can_name_the_thin_axis_or_none(lab):
    lab.use("sheets")
    for name, axis, expected in (("named", 2, [2, 2, 1]), ("none", "none", [2, 2, 2])):
        lab.plan(name, extends="dual_head", network={"thin_axis": axis})
        assert strides_of(lab, name)[1] == expected


def test_a_configuration_that_was_not_preprocessed_borrows_the_thin_axis(lab):
    coarse = {"inherits_from": "3d_fullres", "data_identifier": "absent"}
    lab.use("sheets").edit_plans("nnUNetPlans", lambda configurations: configurations.update(coarse=coarse))
    lab.plan(extends="dual_head")
    assert strides_of(lab, configuration="coarse")[1] == [1, 2, 2]


def test_a_coarse_axis_keeps_its_flat_kernels_and_is_not_pooled_early(lab):
    lab.use("anisotropic").plan(extends="dual_head", network={"thin_axis": "none"})
    source, new = (
        read_json(lab.folder / f"{name}.json")["configurations"]["3d_fullres"]["architecture"]["arch_kwargs"]
        for name in ("nnUNetPlans", "quick")
    )
    assert new["kernel_sizes"] == source["kernel_sizes"][:3] and new["kernel_sizes"][0] == [1, 3, 3]
    assert new["strides"][1] == [1, 2, 2]


def test_plans_are_written_beside_the_source_and_never_over_anything_else(lab, capsys):
    lab.use("sheets")
    source = (lab.folder / "nnUNetPlans.json").read_bytes()
    assert lab.plan("quick", "-c", "2d") == lab.plan("quick", "-c", "3d_fullres") == lab.plan() == 0
    written = (lab.folder / "quick.json").read_bytes()
    plans = read_json(lab.folder / "quick.json")
    assert [each["data_identifier"] for each in plans["configurations"].values()] == [
        "nnUNetPlans_2d",
        "nnUNetPlans_3d_fullres",
    ]
    for name, sections, words in (
        ("quick", {"loss": {"topology": 2}}, "different experiment"),
        ("nnUNetPlans", {}, "is the source"),
        ("dataset", {}, "already holds"),
        ("a__b", {}, "'__'"),
    ):
        assert lab.plan(name, **sections) == 1
        assert words in capsys.readouterr().err
    assert (lab.folder / "nnUNetPlans.json").read_bytes() == source
    assert (lab.folder / "quick.json").read_bytes() == written


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((7,), "nnUNetv2_plan_and_preprocess"),
        ((1, "--from", "other"), "--from: nnUNetPlans"),
        ((1, "-c", "3d"), "Choose from: 2d, 3d_fullres"),
    ],
)
def test_wrong_names_are_explained(lab, capsys, arguments, words):
    assert lab.use("sheets").call("nnunet-topo", "plan", *arguments, "--experiment", "stock") == 1
    assert words in capsys.readouterr().err


def rewritten(configuration, patch, **network):
    plans = BASELINE | {"configurations": {"it": BASELINE["configurations"][configuration] | {"patch_size": patch}}}
    data = Preprocessed(plans, "it", {"labels": {"background": 0, "sheet": 1}})
    return data.configuration, rewritten_configuration(data, lambda _: parse_experiment({"network": network}, "test"))


@given(
    st.lists(st.integers(1, 6), min_size=3, max_size=3),
    st.sampled_from(["planned", "dual_head", "reference_unet"]),
    st.integers(2, 5),
)
def test_the_patch_fits_the_strides_and_the_memory_of_the_source(cells, architecture, stages):
    options = {"architecture": architecture, "widths": [48] * stages, "thin_axis": "none"}
    source, new = rewritten("3d_fullres", [32 * n for n in cells], **options)
    divisor = np.prod(new["architecture"]["arch_kwargs"]["strides"], axis=0)
    assert not (new["patch_size"] % divisor).any() and (new["patch_size"] > divisor).any()
    used, budget = (activations(each["architecture"], each["patch_size"], 2) for each in (new, source))
    assert used <= budget


def saved_bytes(configuration):
    architecture, storages = configuration["architecture"], {}
    with (
        torch.device("meta"),
        torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: storages.setdefault(id(tensor.untyped_storage()), tensor.untyped_storage()), lambda _: None
        ),
    ):
        network = get_network_from_plans(*architecture.values(), 1, 2, allow_init=False, deep_supervision=True)
        network(torch.empty(2, 1, *configuration["patch_size"]))
    return sum(storage.nbytes() for storage in storages.values())


def test_the_committed_plans_are_current(tmp_path):
    subprocess.run([sys.executable, PLANS / "regenerate.py", tmp_path], check=True, capture_output=True)
    assert {f.name: read_json(f) for f in tmp_path.iterdir()} == {f.name: read_json(f) for f in PLANS.glob("*.json")}
    baseline = BASELINE["configurations"]["3d_fullres"]
    dual = read_json(PLANS / "nnUNetResEncUNetMPlans_dual_head.json")["configurations"]["3d_fullres"]
    assert baseline["patch_size"] == [128, 128, 128]
    assert dual["architecture"]["arch_kwargs"]["strides"] == [[1, 1, 1], [1, 2, 2], [2, 2, 2], [2, 2, 2]]
    assert 0.8 < saved_bytes(dual) / saved_bytes(baseline) < 1.05
