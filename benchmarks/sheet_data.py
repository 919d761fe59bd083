"""Simulated scroll CT: real sheet geometry, a rendered image, and a thin label along each sheet.

Each cube is turned so that its dominant normal lies along axis 0. What the turn brings in from outside
the cube is ignored.
"""

from pathlib import Path

import cc3d
import numpy as np
import tifffile
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage.transform import downscale_local_mean

from nnunet_topo.datasets.raw import write_raw_dataset
from nnunet_topo.datasets.synthetic import SHEET_LABELS, render_ct

DATASET = "Dataset600_SimulatedSheets"
TRAINING_CUBES = ("scroll1_02000_02000_02000", "skinner_layers_1")
TEST_CUBE = "scroll1_02000_02256_02000"
_HELD_OUT = 60


def _turn(material: np.ndarray) -> np.ndarray:
    """The rotation that takes axis 0 to the leading eigenvector of the structure tensor."""
    gradient = np.stack(np.gradient(ndimage.gaussian_filter(material, 1))).reshape(3, -1)
    normal = np.linalg.eigh(gradient @ gradient.T)[1][:, -1]
    normal *= np.sign(normal[np.abs(normal).argmax()])
    nearest_axis = np.eye(3)[np.abs(normal).argmax()]
    # A quarter turn loses nothing; only the rest, about the shortest arc, costs corners.
    quarter = Rotation.align_vectors([nearest_axis], [[1, 0, 0]])[0]
    return (Rotation.align_vectors([normal], [nearest_axis])[0] * quarter).as_matrix()


def _halved(mask: np.ndarray) -> np.ndarray:
    return downscale_local_mean(mask.astype(np.float32), 2)


def _middle(sheet: np.ndarray) -> np.ndarray:
    """Indices of the voxels near the crest of the smoothed sheet, by one Newton step along its normal."""
    where = np.array(np.nonzero(sheet))

    def sampled(field: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(field, (where - 0.5) / 2, order=1, mode="nearest")

    gradient = np.gradient(ndimage.gaussian_filter(_halved(sheet), 2.2))
    hessian = np.array([[sampled(second) for second in np.gradient(first)] for first in gradient]).transpose(2, 0, 1)
    curvatures, directions = np.linalg.eigh(hessian)
    slope = sum(sampled(first) * directions[:, axis, 0] for axis, first in enumerate(gradient))
    return where[:, np.abs(slope) < -0.85 * curvatures[:, 0]]


def geometry(instances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The papyrus (0 to 1) and the label of one cube of sheet instances."""
    matrix = _turn(_halved(instances > 0))
    centre = (np.array(instances.shape) - 1) / 2
    turned = ndimage.affine_transform(instances.astype(np.int32), matrix, centre - matrix @ centre, order=0, cval=-1)
    middles = np.zeros(turned.shape, np.float32)
    for value in np.unique(turned[turned > 0]):
        middles[tuple(_middle(turned == value))] = 1
    label = cc3d.dust(ndimage.gaussian_filter(middles, 1.2) > 0.42, 500).astype(np.uint8)
    label[turned < 0] = SHEET_LABELS["ignore"]
    # Sheets fade towards their faces, and a darker seam shows where two of them touch.
    seams = ndimage.maximum_filter(turned, 2) != turned
    return ndimage.gaussian_filter(((turned > 0) & ~seams).astype(np.float32), 1.5), label


def write_dataset(data: Path, folder: Path) -> dict[str, list[str]]:
    """Return the fold. It trains on two cubes but for a slab of each, which gives the validation cases.

    The test case is the central 192³ of a third cube.
    """
    rng = np.random.default_rng(0)
    cases = {}
    for cube in (*TRAINING_CUBES, TEST_CUBE):
        material, label = geometry(tifffile.imread(data / f"scroll_sheet_cubes/{cube}_instances.tif"))
        cases[cube] = render_ct(material, rng, noise=0.25), label
    test = {TEST_CUBE: tuple(volume[(slice(32, 224),) * 3] for volume in cases.pop(TEST_CUBE))}
    training = {cube: tuple(volume[..., :-_HELD_OUT] for volume in case) for cube, case in cases.items()}
    validation = {
        f"{cube}_at_{z}": tuple(volume[z : z + 80, 88:168, -_HELD_OUT:] for volume in case)
        for cube, case in cases.items()
        for z in (48, 128)
    }
    write_raw_dataset(folder, training | validation, test, SHEET_LABELS)
    return {"train": list(training), "val": list(validation)}
