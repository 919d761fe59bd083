import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra
from skimage.graph import pixel_graph

from nnunet_topo.metrics.centrelines import centreline_scores
from nnunet_topo.metrics.overlap import probability_scores
from nnunet_topo.metrics.paths import CentreLine
from nnunet_topo.metrics.rand import rand_scores


def line(row=10, columns=slice(0, 100)):
    mask = np.zeros((40, 100), bool)
    mask[row, columns] = True
    return mask


def test_correctness_completeness_and_quality_count_lengths():
    scores = centreline_scores(line(11, slice(0, 60)) | line(30, slice(0, 20)), line(), tolerance=1)
    assert (scores["correctness"], scores["completeness"]) == (60 / 80, 60 / 100)
    assert scores["quality"] == 60 / (80 + 40)
    assert scores["clDice"] == 0
    assert centreline_scores(line(10, slice(0, 50)), line())["clDice"] == pytest.approx(2 / 3)


def test_the_tolerance_is_inclusive_and_can_be_physical():
    assert centreline_scores(line(12), line(), 2)["quality"] == 1
    assert centreline_scores(line(13), line(), 2)["quality"] == 0
    assert centreline_scores(line(13), line(), 0.3, spacing=(0.1, 5))["quality"] == 1


def test_paths_find_breaks_bridges_and_detours():
    assert centreline_scores(line(11), line())["paths_correct"] == 1
    broken = line()
    broken[10, 50] = False
    for pair in ((broken, line()), (line(), broken)):  # half of the pairs on the whole line span the gap
        scores = centreline_scores(*pair)
        assert scores["paths_infeasible"] == pytest.approx(0.25, abs=0.08)
        assert scores == centreline_scores(*pair)
    detour = line() & ~line(10, slice(46, 54)) | line(35, slice(45, 55))
    detour[10:36, [45, 54]] = True
    scores = centreline_scores(detour, line())
    assert scores["paths_wrong_length"] == pytest.approx(0.5, abs=0.12) and scores["paths_infeasible"] == 0


def test_empty_masks_have_documented_values():
    empty = np.zeros_like(line())
    assert set(centreline_scores(empty, empty).values()) == {None}
    for pair in ((empty, line()), (line(), empty)):
        assert {key for key, value in centreline_scores(*pair).items() if value != 0} == {"paths_infeasible"}


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_a_tube_of_any_width_agrees_with_itself(width):
    tube = np.zeros((12, 12, 30), bool)
    tube[4 : 4 + width, 4 : 4 + width, 3:27] = True
    scores = centreline_scores(tube, tube)
    assert scores["clDice"] == scores["quality"] == scores["paths_correct"] == 1


def test_the_rand_score_sees_a_leak_but_not_a_thicker_membrane():
    label = line(19) | line(20)
    assert rand_scores(label | line(18) | line(21), label)["rand_score"] == 1
    leaking = label.copy()
    leaking[:, 7] = False
    assert rand_scores(leaking, label) == pytest.approx({"rand_score": 2 / 3, "rand_split": 1, "rand_merge": 0.5})


@given(st.integers(0, 1000))
def test_best_f1_and_break_even_follow_from_sorting(seed):
    rng = np.random.default_rng(seed)
    probability = rng.permutation(200) / 199
    label = rng.random(200) < probability
    hits, labelled = np.cumsum(label[np.argsort(-probability)]), label.sum()
    expected = {"best_f1": max(2 * hits / (np.arange(1, 201) + labelled)), "break_even": hits[labelled - 1] / labelled}
    assert probability_scores(probability, label) == pytest.approx(expected)


@given(st.integers(0, 1000), st.sampled_from([((20, 20), 0.45), ((8, 8, 8), 0.15)]))
def test_path_lengths_equal_dijkstras_on_scikit_images_graph(seed, kind):
    rng, (shape, density) = np.random.default_rng(seed), kind
    skeleton, spacing = rng.random(shape) < density, rng.uniform(0.5, 3, len(shape))
    expected = dijkstra(pixel_graph(skeleton, connectivity=len(shape), spacing=spacing)[0], indices=0)
    centre_line = CentreLine(np.argwhere(skeleton), spacing, partner=None)
    for limit in (np.inf, 12):
        found = [centre_line.length(np.array([0, goal]), limit) for goal in range(len(expected))]
        assert found == pytest.approx(np.where(expected <= limit, expected, np.inf))
