import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from nnunet_topo.repair import steps
from nnunet_topo.topology import betti_numbers
from nnunet_topo.topology.simple_points import towards


def field(seed, ndim, smoothing=0.8):
    """Probabilities that are spread evenly from 0 to 1."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random((12 if ndim == 3 else 30,) * ndim), smoothing)
    return noise.ravel().argsort().argsort().reshape(noise.shape) / noise.size


fields = st.builds(field, st.integers(0, 2**20), st.sampled_from([2, 3]), st.sampled_from([0, 0.8, 1.5]))


@settings(max_examples=100)
@given(fields, st.floats(0.05, 0.95), st.floats(0.05, 0.95))
def test_thinning_and_thickening_never_change_a_betti_number(probability, start, end):
    mask, target = probability > start, probability > end
    moved = towards(mask, target, probability)
    assert betti_numbers(moved) == betti_numbers(mask)
    assert not ((moved != mask) & (mask == target)).any()
    assert np.array_equal(towards(moved, target), moved)  # it went as far as it could


@given(fields, st.floats(0.05, 0.5))
def test_borrowed_topology_is_that_of_hysteresis(probability, low):
    mask = probability > 0.5
    extended, thinned = (step(mask, probability, low, 0.9) for step in (steps.hysteresis, steps.borrow_topology))
    pieces, _ = ndimage.label(probability > low, np.ones((3,) * mask.ndim))
    assert np.array_equal(extended, np.isin(pieces, pieces[probability > 0.9]))
    assert betti_numbers(thinned) == betti_numbers(extended)
    assert (thinned >= mask & extended).all()


@given(fields, st.integers(1, 20))
def test_specks_and_cavities_go_by_size(probability, size):
    mask = probability > 0.6
    pieces, _ = ndimage.label(mask, np.ones((3,) * mask.ndim))
    assert np.array_equal(steps.drop_specks(mask, size), mask & (np.bincount(pieces.ravel()) >= size)[pieces])
    cavities, _ = ndimage.label(ndimage.binary_fill_holes(~mask) & mask)
    small = (cavities > 0) & (np.bincount(cavities.ravel()) < size)[cavities]
    assert np.array_equal(steps.fill_cavities(~mask, size), ~mask | small)


def two_sheets(normal, thickness, gap):
    normal = np.divide(normal, np.linalg.norm(normal))
    height = np.tensordot(normal, np.indices((28,) * len(normal)) - 13.6, 1)
    return (height < -gap / 2) & (height >= -gap / 2 - thickness), (height >= gap / 2) & (height < gap / 2 + thickness)


@settings(max_examples=60)
@given(
    st.lists(st.integers(-3, 3), min_size=2, max_size=3).filter(any),
    st.integers(1, 5),
    st.floats(3, 6),
    st.sampled_from([1, 2]),
)
def test_gap_closing_and_plugging_never_join_parallel_sheets_three_apart(normal, thickness, gap, width):
    first, second = two_sheets(normal, thickness, gap)
    for repaired in (steps.close_gaps(first | second, width), steps.plug_holes(first | second, 2 * width)):
        pieces, _ = ndimage.label(repaired, np.ones((3,) * len(normal)))
        assert not np.intersect1d(pieces[first], pieces[second]).size


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_break_is_closed_and_a_close_neighbour_is_not_joined(ndim):
    first, second = two_sheets((1, 0, 0)[:ndim], 3, 2)
    first[:, 10:12] = False
    assert betti_numbers(first | second)[0] == 3
    assert betti_numbers(steps.close_gaps(first | second, 2)) == (2, 0, 0)[:ndim]


@pytest.mark.parametrize("normal", [(1, 0, 0), (3, 1, 0), (3, 1, -1)])
def test_a_hole_is_plugged_and_a_bridge_is_cut_at_little_cost(normal):
    first, second = two_sheets(normal, 3, 3)
    column = np.zeros_like(first)
    column[:, 12:15, 12:15] = True
    between = ndimage.binary_closing(first | second, np.ones((7, 1, 1)))
    holed, bridged = (first & ~column) | second, first | second | (between & column)
    assert (betti_numbers(holed), betti_numbers(bridged)) == ((2, 1, 0), (1, 0, 0))
    for broken, repaired in ((holed, steps.plug_holes(holed, 2)), (bridged, steps.cut_bridges(bridged, 2))):
        assert betti_numbers(repaired) == (2, 0, 0)
        assert (repaired != broken).sum() < 40
