import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import euler_number

from nnunet_topo.topology import betti_matching, betti_numbers
from tests.topology.brute_force import face_matching


@st.composite
def mask_pairs(draw, longest=7):
    """Noise, and a copy with some voxels drawn again, so that features are shared, split and merged."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    ndim = rng.choice([2, 3, 3])
    shape = rng.integers(1 if rng.random() < 0.2 else 4, longest * (1 if ndim == 3 else 2) + 1, ndim)
    density = rng.choice([0.15, 0.3, 0.5, 0.6, 0.7, 0.9])
    label, other = rng.random((2, *shape)) < density
    return np.where(rng.random(shape) < rng.choice([0.1, 0.3, 1]), other, label), label


def counts(matching):
    return matching.matched, matching.predicted, matching.labelled


@settings(max_examples=300)
@given(mask_pairs())
def test_face_matching_is_the_definition(pair):
    assert counts(betti_matching(*pair, "face")) == face_matching(*pair)


@settings(max_examples=60)
@given(mask_pairs(longest=5))
def test_full_matching_is_the_definition_on_the_padded_background(pair):
    expected = face_matching(*(np.pad(~mask, 1, constant_values=True) for mask in pair))
    assert counts(betti_matching(*pair)) == tuple(row[::-1] for row in expected)


@settings(max_examples=60)
@given(mask_pairs(longest=20), st.sampled_from(["full", "face"]))
def test_betti_numbers_agree_with_other_libraries_and_with_the_matching(pair, connectivity):
    mask = pair[0]
    rank = mask.ndim if connectivity == "full" else 1
    numbers = betti_numbers(mask, connectivity)
    assert numbers[0] == ndimage.label(mask, ndimage.generate_binary_structure(mask.ndim, rank))[1]
    assert sum((-1) ** k * n for k, n in enumerate(numbers)) == euler_number(mask, rank)
    itself = betti_matching(mask, mask, connectivity)
    assert itself.matched == (max(numbers[0] - (connectivity == "face"), 0), *numbers[1:])
    assert itself.error == 0


@settings(max_examples=60)
@given(mask_pairs(longest=12), st.sampled_from(["full", "face"]))
def test_each_unmatched_feature_gets_one_voxel(pair, connectivity):
    matching = betti_matching(*pair, connectivity, locate=True)
    assert counts(matching) == counts(betti_matching(*pair, connectivity))
    swapped = betti_matching(*pair[::-1], connectivity)
    assert (swapped.false, swapped.missed) == (matching.missed, matching.false)
    for kind, mask in zip(("false", "missed"), pair):
        for dimension, count in enumerate(getattr(matching, kind)):
            voxels = [each.voxel for each in matching.unmatched if (each.kind, each.dimension) == (kind, dimension)]
            assert len(voxels) == count
            if dimension in (0, mask.ndim - 1):  # pieces are named by foreground, cavities by background
                assert all(mask[voxel] == (dimension == 0) for voxel in voxels)


def wavy_sheets():
    z, y, x = np.indices((40, 48, 48))
    height = z - 3 * np.sin(y / 5) * np.cos(x / 6)
    return (abs(height - 10) < 1.5) | (abs(height - 20) < 1.5), height


@pytest.mark.parametrize("connectivity", ["full", "face"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_holes_bridges_and_specks_are_found_where_they_are(connectivity, axis):
    label, height = wavy_sheets()
    label[:, :2] |= (abs(height - 15) < 5)[:, :2]  # a wall joins the sheets, so that a bridge makes a tunnel
    prediction = label.copy()
    holes = [(12, 14), (30, 33), (20, 24), (36, 10)]
    for y, x in holes:
        prediction[:15, y, x] = False
    prediction[:, 40, 26] |= abs(height - 15)[:, 40, 26] < 5
    prediction[33, 7, 9] = True
    matching = betti_matching(*(np.moveaxis(m, 0, axis) for m in (prediction, label)), connectivity, locate=True)
    assert (matching.false, matching.missed) == ((1, 5, 0), (0, 0, 0))
    in_plane = np.array([np.delete(each.voxel, axis) for each in matching.unmatched])
    for defect in [*holes, (40, 26), (7, 9)]:
        assert np.abs(in_plane - defect).max(1).min() <= 2, defect


def test_features_in_different_places_do_not_match():
    label, prediction = np.ones((2, 12, 12), bool)
    label[3, 3] = prediction[8, 8] = False
    assert betti_numbers(prediction) == betti_numbers(label) == (1, 1)
    assert betti_matching(prediction, label).error == 2
