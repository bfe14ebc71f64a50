"""Training tiles cut from group photos, portraits and pictures with nobody in them."""

import cmath
import functools
import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.align import warp
from faceverify.faces.detections import Detections, overlaps
from faceverify.faces.detector import SUSPECT_SCORE, Detector
from faceverify.faces.views import candidates_in, faces_in
from faceverify.media.folders import photos_under
from faceverify.media.photos import read_photo
from faceverify_training.detector.mining import TEACHER_SURE
from faceverify_training.detector.patterns import under_lines
from faceverify_training.detector.targets import BOX, LANDMARKS, SCORE, TILE, cell_targets
from faceverify_training.engine.devices import Batch
from faceverify_training.faces.augment import degraded
from faceverify_training.faces.pack import Pack

Tile = tuple[np.ndarray, np.ndarray]  # pixels, and a detection's row for each face

_NO_FACES = np.empty((0, 15), np.float32)
_MIRRORED_LANDMARKS = [6, 7, 4, 5, 8, 9, 12, 13, 10, 11]
_PHOTOS_AT_HAND = 400  # decoding costs more than a tile, so a slowly moving window of photos is kept decoded


class Tiles:
    """Boxes in group photos are people's labels. Landmarks, and the boxes of portraits, are model-labelled."""

    def __init__(
        self, scenes: dict[str, np.ndarray], portraits: Pack, negatives: Sequence[Path], teacher: Detector, seed: int
    ) -> None:
        self._seed, self._teacher, self._boxes = seed, teacher, scenes
        random = np.random.default_rng(seed)
        self._scenes = random.permutation(list(scenes))
        self._negatives = random.permutation([path for folder in negatives for path in photos_under(folder)])
        if not len(self._negatives):
            raise FaceVerifyError("no photos among the negatives; give a folder of pictures without people")
        kept = ~portraits.aside
        self._portraits, self._portrait_faces = portraits.photos[kept], portraits.detections[kept]
        # Profiles are rare among portraits, and faces from thumbnails have rough landmarks.
        weights = 1 + np.minimum(abs(portraits.nose_offsets[kept]), 13) ** 3 / 125
        weights *= np.where(np.ptp(self._portrait_faces[:, [1, 3]], axis=1) < 70, 0.1, 1)
        self._portrait_odds = np.cumsum(weights, dtype=float)
        self._decoded = functools.lru_cache(3 * _PHOTOS_AT_HAND)(lambda path: read_photo(path).rgb)
        self._scene_faces = functools.cache(self._with_landmarks)
        self._has_face = functools.cache(lambda path: faces_in(teacher, self._decoded(path)).best_score > TEACHER_SURE)
        self._shipped = Detector()
        self._suspects = functools.cache(self._mistaken_for_faces)
        self.counts = {"scenes": len(scenes), "portraits": len(self._portraits), "negatives": len(self._negatives)}

    def batch(self, number: int, size: int) -> Batch:
        random = np.random.default_rng([self._seed, number])
        kinds = (self._scene, self._portrait, self._row, self._negative)
        tiles = [kinds[kind](number, random) for kind in random.choice(4, size, p=(0.46, 0.34, 0.06, 0.14))]
        tiles = [_mirrored(tile) if random.random() < 0.5 else tile for tile in tiles]
        return {
            "tiles": np.stack([_varied(rgb, random) for rgb, _ in tiles]),
            "targets": np.stack([cell_targets(faces) for _, faces in tiles]),
        }

    def _with_landmarks(self, path: str) -> np.ndarray:
        faces = np.full((len(self._boxes[path]), 15), np.nan, np.float32)
        faces[:, BOX], faces[:, SCORE] = self._boxes[path], 1
        for found in faces_in(self._teacher, self._decoded(path)):
            overlap, points = overlaps(found.boxes_xyxy[0], faces), found.landmarks_xy[0]
            upright = points[:2, 1].sum() < points[3:, 1].sum()
            if overlap.max() > 0.5 and found.heights[0] > 32 and upright:
                faces[overlap.argmax(), LANDMARKS] = points.ravel()
        return faces

    def _mistaken_for_faces(self, path: str) -> Detections:
        return candidates_in(self._shipped, self._decoded(path), 256).suppressed(SUSPECT_SCORE)

    def _scene(self, number: int, random: np.random.Generator) -> Tile:
        path = _at_hand(self._scenes, number, random)
        rgb, faces = self._decoded(path), self._scene_faces(path)
        sizes = (faces[:, 2:4] - faces[:, 0:2]).max(axis=1)
        if random.random() < 0.2:
            # Hands, shirts and crowds' backs are the hardest negatives.
            anywhere = complex(*random.uniform((0, 0), rgb.shape[1::-1]))
            return _placed(rgb, faces, random.uniform(0.3, 1), anywhere, TILE * (0.5 + 0.5j))
        chosen = random.choice(len(faces), p=sizes / sizes.sum())
        size = min(_log_uniform(random, 12, 170), 1.6 * sizes[chosen])
        return _around(rgb, faces, chosen, size / sizes[chosen], random.normal(0, 0.12), random, framed=size > 60)

    def _portrait(self, number: int, random: np.random.Generator) -> Tile:
        rgb, faces = self._any_portrait(random)
        size = _log_uniform(random, *((12, 48), (48, 200), (200, 420))[random.choice(3, p=(0.25, 0.72, 0.03))])
        scale = size / (faces[0, 2:4] - faces[0, 0:2]).max()
        tilt = np.clip(random.normal(0, random.choice((0.1, 0.4))), -0.8, 0.8)
        # Besides the black that pads a picture: a scene, or the flat colour of a page or a collage.
        backdrop, background = random.random(), None
        if backdrop < 0.7:
            background = self._negative(number, random)[0] if backdrop < 0.4 else _flat(random)
        return _around(rgb, faces, 0, scale, tilt, random, framed=True, background=background)

    def _any_portrait(self, random: np.random.Generator) -> Tile:
        chosen = np.searchsorted(self._portrait_odds, random.uniform(0, self._portrait_odds[-1]))
        return read_photo(self._portraits[chosen]).rgb, self._portrait_faces[[chosen]]

    def _row(self, number: int, random: np.random.Generator) -> Tile:
        """Portraits cheek to cheek, where two neighbours' halves look like one more face."""
        tile, parts, size = np.zeros((TILE, TILE, 3), np.uint8), [], _log_uniform(random, 45, 130)
        left, level = -random.uniform(0, 0.4 * size), random.uniform(55, TILE - 55)
        while left < TILE:
            rgb, faces = self._any_portrait(random)
            x1, y1, x2, y2 = faces[0, BOX]
            scale = size * random.uniform(0.9, 1.1) / (y2 - y1)
            width = (x2 - x1) * scale * random.uniform(0.8, 1.35)
            place = complex(left + width / 2, random.normal(level, 0.05 * size))
            strip, moved = _placed(rgb, faces, scale, complex(x1 + x2, y1 + y2) / 2, place)
            tile[:, max(0, round(left)) :] = strip[:, max(0, round(left)) :]
            parts.append(moved)
            left += width
        return tile, np.concatenate(parts)

    def _negative(self, number: int, random: np.random.Generator) -> Tile:
        path = _at_hand(self._negatives, 3 * number, random)
        if self._has_face(path):
            return _flat(random), _NO_FACES
        rgb, suspects = self._decoded(path), self._suspects(path)
        if len(suspects) and random.random() < 0.7:
            hard = suspects[int(random.integers(len(suspects)))]
            scale = 256 / max(rgb.shape) * _log_uniform(random, 0.6, 1.5)
            return _placed(rgb, _NO_FACES, scale, complex(*hard.centres_xy[0]), complex(*random.uniform(50, 110, 2)))
        turn = _log_uniform(random, 0.8, 2.5) * TILE / max(rgb.shape) * 1j ** random.choice(4, p=(0.7, 0.1, 0.1, 0.1))
        focus = complex(*(random.uniform(0.3, 0.7, 2) * rgb.shape[1::-1]))
        return _placed(rgb, _NO_FACES, turn, focus, TILE * (0.5 + 0.5j))


def _flat(random: np.random.Generator) -> np.ndarray:
    return np.full((TILE, TILE, 3), random.integers(256, size=random.choice((1, 3))), np.uint8)


def _at_hand(paths: np.ndarray, position: int, random: np.random.Generator) -> str:
    return paths[(position + random.integers(min(_PHOTOS_AT_HAND, 8 + position))) % len(paths)]


def _around(
    rgb: np.ndarray,
    faces: np.ndarray,
    chosen: int,
    scale: float,
    tilt: float,
    random: np.random.Generator,
    framed: bool,
    background: np.ndarray | None = None,
) -> Tile:
    """A tile that holds the chosen face, at times cropped tightly or cut as in a passport photo."""
    x1, y1, x2, y2 = faces[chosen, BOX]
    half = np.array([x2 - x1, y2 - y1]) * scale / 2
    # A face on its side or head counts as background, so that its photo is turned and searched again.
    quarters = int(random.choice(4, p=(0.88, 0.04, 0.04, 0.04)))
    frame = half * random.uniform(0.75, 1.6, (2, 2)) if framed and random.random() < 0.4 else None
    if frame is not None and random.random() < 0.6:
        place = np.minimum(frame[0], TILE / 2 + 16)
    else:
        margin = np.minimum(0.6 * half, TILE / 2 - 16)
        place = random.uniform(margin, TILE - margin)
    if quarters:
        tilt = np.clip(tilt, -0.3, 0.3)
    turn, focus = cmath.rect(scale, tilt) * 1j**quarters, complex(x1 + x2, y1 + y2) / 2
    tile, moved = _placed(rgb, faces, turn, focus, complex(*place))
    if frame is not None:
        (left, top), (right, bottom) = (np.maximum(place - frame[0], 0).astype(int), (place + frame[1]).astype(int))
        tile[:top] = tile[bottom:] = tile[:, :left] = tile[:, right:] = 0
        centres = (moved[:, 0:2] + moved[:, 2:4]) / 2
        moved[((centres < (left, top)) | (centres > (right, bottom))).any(axis=1), SCORE] = 0
    if background is not None:
        cv2.copyTo(background, cv2.inRange(tile, np.zeros(3), np.zeros(3)), tile)
    return tile, _NO_FACES if quarters else moved


def _placed(rgb: np.ndarray, faces: np.ndarray, turn: complex, focus: complex, place: complex) -> Tile:
    """The photo scaled and turned about `focus`, which lands on `place`."""
    shift = place - turn * focus
    centres = turn * ((faces[:, 0] + faces[:, 2]) + 1j * (faces[:, 1] + faces[:, 3])) / 2 + shift
    centres_xy = np.stack([centres.real, centres.imag], axis=1)
    half = (faces[:, 2:4] - faces[:, 0:2]) * abs(turn) / 2
    points = turn * (faces[:, 4:14:2] + 1j * faces[:, 5:14:2]) + shift
    moved = faces.copy()
    moved[:, 0:2], moved[:, 2:4] = centres_xy - half, centres_xy + half
    moved[:, 4:14:2], moved[:, 5:14:2] = points.real, points.imag
    moved[((centres_xy < 0) | (centres_xy > TILE)).any(axis=1), SCORE] = 0
    return warp(rgb, turn, shift, TILE), moved[((moved[:, 2:4] > 0) & (moved[:, 0:2] < TILE)).all(axis=1)]


def _varied(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    lines, grey = random.random(2)
    rgb = under_lines(rgb, random) if lines < 0.07 else rgb
    if grey < 0.1:  # Without the colour of skin, small faces are much harder to find.
        rgb = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return degraded(rgb, random, smallest=0.6)


def _mirrored(tile: Tile) -> Tile:
    rgb, faces = tile
    faces = faces[:, [2, 1, 0, 3, *_MIRRORED_LANDMARKS, SCORE]]
    faces[:, 0:14:2] = TILE - 1 - faces[:, 0:14:2]
    return cv2.flip(rgb, 1), faces


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
