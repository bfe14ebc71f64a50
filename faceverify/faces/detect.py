"""Finding faces, with the shipped detector or a YuNet file: both have the same outputs."""

import math
from pathlib import Path

import cv2
import numpy as np

from faceverify.errors import ModelError
from faceverify.faces.align import similarity_to_template, warp
from faceverify.faces.detections import BOX, LANDMARKS, SCORE, best_score, longer_sides, merged, turned_back
from faceverify.faces.session import Session
from faceverify.files import StrPath

SHIPPED_DETECTOR = Path(__file__).parent.parent / "models" / "detector" / "detector.onnx"
STRIDES = (8, 16, 32)
OUTPUTS = [f"{kind}_{stride}" for stride in STRIDES for kind in ("cls", "obj", "bbox", "kps")]
LONG_SIDE = 640

_VOTING_SCORE = 0.3
_SURE_SCORE = 0.8
_SMALLEST_VIEW = 128
_TURNED_VIEW = 320
_LARGEST_FACE = 176  # in a view's pixels; the shipped detector is trained up to a little above this
_CLOSE_UP, _CLOSE_UP_FACE = 96, 68


class Detector:
    def __init__(self, path: StrPath = SHIPPED_DETECTOR, min_score: float = 0.6) -> None:
        self._session = Session(path)
        if not set(OUTPUTS) <= set(self._session.output_names):
            raise ModelError(f"{path}: not a face detector with YuNet's outputs; give one that is")
        self._min_score = min_score
        self._fixed_side = None if self._session.takes_bytes else self._session.input_shape[2]
        # The shipped detector finds faces far smaller than can be recognised, so it looks at fewer pixels.
        self._shrink = 0.64 if self._session.takes_bytes else 1.0

    def view_side(self, photo_side: int, limit: int = LONG_SIDE) -> int:
        """The longer side of the copy that is searched, for a photo whose longer side is `photo_side`."""
        return round(min(max(self._shrink * photo_side, _SMALLEST_VIEW), limit, self._fixed_side or limit))

    def find(self, rgb: np.ndarray, view_side: int | None = None) -> np.ndarray:
        """Detections in `rgb`'s pixels, best first."""
        view = _resized(rgb, view_side or self.view_side(max(rgb.shape[:2])))
        faces = self._search(view)
        if best_score(faces) < _SURE_SCORE:
            faces = self._search_harder(view, faces)
        faces[:, 0:14:2] *= rgb.shape[1] / view.shape[1]
        faces[:, 1:14:2] *= rgb.shape[0] / view.shape[0]
        return faces

    def look_closer(self, rgb: np.ndarray, face: np.ndarray) -> np.ndarray:
        """The same detection with landmarks from an upright close-up: a face seen small has rough ones."""
        turn, _ = similarity_to_template(face[LANDMARKS])
        turn *= _CLOSE_UP_FACE / (abs(turn) * max(face[2] - face[0], face[3] - face[1], 1))
        shift = _CLOSE_UP * (0.5 + 0.5j) - turn * complex(face[0] + face[2], face[1] + face[3]) / 2
        found = merged(self._candidates(warp(rgb, turn, shift, _CLOSE_UP)), self._min_score)
        central = found[abs(found[:, 0:2] + found[:, 2:4] - _CLOSE_UP).max(axis=1) < _CLOSE_UP_FACE / 2]
        if not len(central):
            return face
        points = (central[0, 4:14:2] + 1j * central[0, 5:14:2] - shift) / turn
        return np.concatenate([face[BOX], np.stack([points.real, points.imag], axis=1).ravel(), face[SCORE:]])

    def _search(self, view: np.ndarray) -> np.ndarray:
        candidates = self._candidates(view)
        side = max(view.shape[:2])
        if side > _LARGEST_FACE:
            # A close-up outgrows the network's field of view, so large faces come from a smaller copy.
            small_side = max(_SMALLEST_VIEW, side // 4)
            large = self._candidates(_resized(view, small_side))
            large[:, :SCORE] *= side / small_side
            large = large[longer_sides(large) > 0.8 * _LARGEST_FACE]
            if best_score(large) >= self._min_score:
                candidates = candidates[longer_sides(candidates) <= _LARGEST_FACE]
                for x1, y1, x2, y2 in merged(large, _SURE_SCORE)[:, BOX]:
                    # Seen that close, an eye or a nostril can pass for a small face.
                    inside = (candidates[:, 0:2] > (x1, y1)).all(axis=1) & (candidates[:, 2:4] < (x2, y2)).all(axis=1)
                    candidates = candidates[~inside | (longer_sides(candidates) > (y2 - y1) / 2)]
            candidates = np.concatenate([candidates, large])
        return merged(candidates, self._min_score)

    def _search_harder(self, view: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """Look for a face that overflows the frame, or lies on its side or head with no tag to say so."""
        side = max(view.shape[:2])
        if not len(faces):
            margin = _SMALLEST_VIEW // 8
            inner = _resized(view, _SMALLEST_VIEW - 2 * margin)
            framed = self._search(np.pad(inner, ((margin, margin), (margin, margin), (0, 0))))
            framed[:, :SCORE] = (framed[:, :SCORE] - margin) * side / max(inner.shape[:2])
            faces = framed[longer_sides(framed) > side / 2]
        small = _resized(view, min(side, _TURNED_VIEW))
        for quarters in (1, 2, 3):
            turned = self._search(np.rot90(small, quarters))
            if best_score(turned) > max(_SURE_SCORE, best_score(faces)):
                if small is not view:
                    turned = self._search(np.rot90(view, quarters))
                faces = turned_back(turned, quarters, view.shape[1], view.shape[0])
        return faces

    def _candidates(self, view: np.ndarray) -> np.ndarray:
        batch, width = self._as_input(view)
        outputs = self._session.run(batch, OUTPUTS)
        found = [np.empty((0, 15), np.float32)]
        for level, stride in enumerate(STRIDES):
            face, quality, box, landmarks = outputs[4 * level : 4 * level + 4]
            squared_scores = (face * quality).ravel()
            (cells,) = (squared_scores > _VOTING_SCORE**2).nonzero()
            if len(cells):
                rows = np.zeros((len(cells), 15), np.float32)
                box = box[0, cells]
                half = np.exp(box[:, 2:]) / 2
                rows[:, 0:2], rows[:, 2:4] = box[:, :2] - half, box[:, :2] + half
                rows[:, LANDMARKS] = landmarks[0, cells]
                y, x = np.divmod(cells[:, None], width // stride)
                rows[:, 0:14:2] += x
                rows[:, 1:14:2] += y
                rows *= stride
                rows[:, SCORE] = np.sqrt(squared_scores[cells])
                found.append(rows)
        return np.concatenate(found)

    def _as_input(self, view: np.ndarray) -> tuple[np.ndarray, int]:
        height, width = (math.ceil(side / STRIDES[-1]) * STRIDES[-1] for side in view.shape[:2])
        if self._fixed_side:
            height = width = self._fixed_side
        if view.shape[:2] != (height, width):
            view = cv2.copyMakeBorder(view, 0, height - view.shape[0], 0, width - view.shape[1], cv2.BORDER_CONSTANT)
        if self._session.takes_bytes:
            return view[None], width
        return cv2.dnn.blobFromImage(view, swapRB=True), width


def _resized(rgb: np.ndarray, long_side: int) -> np.ndarray:
    height, width = rgb.shape[:2]
    ratio = long_side / max(height, width)
    if ratio == 1:
        return rgb
    size = max(1, round(width * ratio)), max(1, round(height * ratio))
    # Halving is several times faster than area averaging at an arbitrary ratio, and aliases no more.
    while rgb.shape[1] > 2 * size[0] and rgb.shape[0] > 2 * size[1]:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))
    return cv2.resize(rgb, size)
