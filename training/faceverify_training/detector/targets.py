"""What each cell of a tile should output."""

import numpy as np

from faceverify.faces.detector import STRIDES

TILE = 160
BOX, LANDMARKS, SCORE = slice(0, 4), slice(4, 14), 14  # the columns of a face, as a pack stores them
_SIZES = {8: (11, 40), 16: (28, 96), 32: (72, 210)}  # the sizes of face that each stride must detect
_SLACK = 1.4
_WELL_SEEN = 40
_MIRRORED_COLUMNS = [2, 1, 0, 3, 6, 7, 4, 5, 8, 9, 12, 13, 10, 11, SCORE]

_CELLS = np.array(
    [
        (x, y, stride, *_SIZES[stride])
        for stride in STRIDES
        for y in range(TILE // stride)
        for x in range(TILE // stride)
    ],
    np.float32,
)
_XY, _STRIDE, _SMALLEST, _LARGEST = _CELLS[:, :2], _CELLS[:, 2], _CELLS[:, 3], _CELLS[:, 4]
_CENTRE_X, _CENTRE_Y = ((_XY + 0.5) * _STRIDE[:, None]).T

# A row of targets: whether the cell is a face, 14 offsets, then a weight for the score, the box and the landmarks.
IS_FACE, OFFSETS, SCORE_WEIGHT, BOX_WEIGHT, LANDMARK_WEIGHT = 0, slice(1, 15), 15, 16, 17


def mirrored(faces: np.ndarray, width: int) -> np.ndarray:
    """The faces of a picture's mirror image."""
    faces = faces[:, _MIRRORED_COLUMNS]
    faces[:, 0:SCORE:2] = width - 1 - faces[:, 0:SCORE:2]
    return faces


def cell_targets(faces: np.ndarray) -> np.ndarray:
    """A row of targets for each cell. `faces` has NaN for unknown landmarks, and a score of 0 for one to ignore."""
    targets = np.zeros((len(_CELLS), 18), np.float32)
    targets[:, SCORE_WEIGHT] = 1
    if not len(faces):
        return targets
    boxes = faces[:, BOX]
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
    sizes = sides.max(axis=1)[:, None]
    away = np.maximum(abs(_CENTRE_X - centres[:, :1]), abs(_CENTRE_Y - centres[:, 1:]))
    # Cells on the edge of a face, or of a stride's range, are told where it is but not whether to report it.
    near = (away < 0.4 * sizes + 0.5 * _STRIDE) & ((sizes > _SMALLEST / _SLACK) | (STRIDES[0] == _STRIDE))
    near &= (sizes < _LARGEST * _SLACK) | (STRIDES[-1] == _STRIDE)
    central = (away <= np.maximum(0.22 * sizes, 0.55 * _STRIDE)) & (sizes >= _SMALLEST) & (sizes <= _LARGEST)
    (cells,) = near.any(axis=0).nonzero()
    owner = np.where(near, away / sizes - central, np.inf)[:, cells].argmin(axis=0)
    size, stride = sizes[owner, 0], _STRIDE[cells, None]
    wanted = (faces[owner, -1] > 0) & (size >= _SMALLEST[0]) & (size <= _LARGEST[-1] * _SLACK)
    positive = central[owner, cells] & wanted
    landmarks = faces[owner, LANDMARKS] / stride - np.tile(_XY[cells], 5)
    targets[cells, IS_FACE] = targets[cells, SCORE_WEIGHT] = positive
    targets[cells, OFFSETS] = np.hstack(
        [centres[owner] / stride - _XY[cells], np.log(sides[owner] / stride), np.nan_to_num(landmarks)]
    )
    # Errors are measured against the face's size. A small face counts for less, since it gets a close-up.
    weight = wanted * np.where(positive, 1, 0.1) * stride[:, 0] / np.maximum(size, _WELL_SEEN)
    targets[cells, BOX_WEIGHT] = weight
    targets[cells, LANDMARK_WEIGHT] = weight * ~np.isnan(landmarks[:, 0])
    return targets
