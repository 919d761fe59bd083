import pytest
import torch

from nnunet_topo.losses import Objective, bifurcation
from tests.losses.shapes import labels_of, logits_of, sheets, with_defect

CONSTRAINTS = ["jumps", "ends", "segments", "separation"]


def constraints(logits, label, **options):
    objective = Objective({"bifurcation": {"weight": 1, **options}})
    objective(logits, labels_of(label))
    return {name: objective.values[f"bifurcation.{name}"].item() for name in CONSTRAINTS}


def fork():
    z, y, _ = torch.meshgrid(*[torch.arange(32)] * 3, indexing="ij")
    spread = (y - 12).clamp_min(0) // 3
    return ((z - 15 - spread).abs() <= 1) | ((z - 15 + spread).abs() <= 1)


def sheet_end():
    mask = sheets()
    mask[:8, 20:] = False
    return mask


@pytest.mark.parametrize("label", [fork(), sheet_end(), sheets(slanted=True)], ids=["fork", "end", "slant"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_correct_shapes_are_free(label, axis):
    label = label.movedim(0, axis)
    assert constraints(logits_of(label), label) == dict.fromkeys(CONSTRAINTS, 0)


def defect_of(constraint):
    """Logits with a defect that only this constraint is about, and the label."""
    label = sheets()
    logits = logits_of(label)
    if constraint == "jumps":  # one slice is unsure, though right
        label[5:9] = True
        logits = logits_of(label)
        logits[:, :, 6] *= 0.1
    elif constraint == "ends":  # a sheet stops halfway
        logits = logits_of(sheet_end())
    elif constraint == "segments":  # a third sheet
        logits = logits_of(label | label.roll(15, 0) & (torch.arange(32) < 23)[:, None, None])
    else:  # a sheet grows into the gap
        logits = logits_of(label | label.roll(1, 0) & (torch.arange(32) < 9)[:, None, None])
    return logits, label


@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_each_constraint_reacts_to_its_own_defect_and_has_a_gradient(constraint, axis, monkeypatch):
    for other in CONSTRAINTS:
        logits, label = defect_of(other)
        value = constraints(logits.movedim(2, 2 + axis), label.movedim(0, axis))[constraint]
        if other == constraint:
            assert value > 0
        elif constraint != "jumps":  # every hard mistake has an edge, which is a jump
            assert value == 0, other
    monkeypatch.setattr(bifurcation, "CONSTRAINT_WEIGHTS", {constraint: 1})
    logits, label = defect_of(constraint)
    Objective({"bifurcation": 1})(logits.requires_grad_(), labels_of(label)).backward()
    assert (logits.grad[0, 1] * (1 - 2 * label.float())).sum() > 0


def test_the_rim_of_a_hole_is_an_end_but_a_thinner_sheet_has_none():
    assert constraints(logits_of(with_defect("hole", 4)), sheets())["ends"] > 0
    assert constraints(logits_of(sheets() & sheets().roll(1, 0)), sheets())["ends"] == 0


def test_the_two_parameters_move_their_limits():
    third_sheet, narrowed = defect_of("segments"), defect_of("separation")
    crowded = constraints(*third_sheet, max_segments_per_line=2)["segments"]
    assert crowded == pytest.approx(2 * constraints(*third_sheet, max_segments_per_line=3)["segments"])
    assert constraints(*narrowed, min_separation=2)["separation"] == 0
