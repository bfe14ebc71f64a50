"""Training tiles cut from group photos, portraits and pictures with nobody in them."""

import cmath
import math
from collections.abc import Sequence

import cv2
import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.align import nose_offset, similarity_to_template, warp
from faceverify.models.embedder import CROP_SIDE
from faceverify_training.detector.labelled import KINDS, Labelled
from faceverify_training.detector.patterns import under_lines
from faceverify_training.detector.targets import BOX, LANDMARKS, SCORE, TILE, cell_targets, mirrored
from faceverify_training.faces.augment import degraded
from faceverify_training.faces.occlusions import masked, with_drawn_sunglasses

Tile = tuple[np.ndarray, np.ndarray]  # pixels, and a detection's row for each face

_NO_FACES = np.empty((0, 15), np.float32)
_CENTRE = TILE * (0.5 + 0.5j)
_MOST_ENLARGED = 2.4
_LUMA = np.array([0.299, 0.587, 0.114])


class Tiles:
    def __init__(self, photos: Sequence[Labelled], seed: int) -> None:
        self._seed = seed
        self._scenes, self._portraits, self._negatives = ([one for one in photos if one.kind == k] for k in KINDS)
        if not self._portraits:
            raise FaceVerifyError("the teacher finds no face among the portraits; give other packs or another teacher")
        # A crowd is drawn more often than a photo of one person, though not in proportion.
        faces = [np.minimum(_sizes(scene.faces) / 30, 1).sum() for scene in self._scenes]
        self._scene_odds = np.sqrt(faces).cumsum()
        self.counts = {"scenes": len(faces), "portraits": len(self._portraits), "negatives": len(self._negatives)}

    def batch(self, number: int, size: int) -> dict[str, np.ndarray]:
        random = np.random.default_rng([self._seed, number])
        kinds = (self._scene, self._portrait, self._row, self._negative)
        tiles = [kinds[kind](random) for kind in random.choice(4, size, p=(0.52, 0.32, 0.04, 0.12))]
        tiles[::2] = [(cv2.flip(rgb, 1), mirrored(faces, TILE)) for rgb, faces in tiles[::2]]
        return {
            "pictures": np.stack([_varied(rgb, random) for rgb, _ in tiles]),
            "targets": np.stack([cell_targets(faces) for _, faces in tiles]),
        }

    def _scene(self, random: np.random.Generator) -> Tile:
        _, rgb, faces = self._scenes[_drawn(self._scene_odds, random)]
        if random.random() < 0.22:
            # Hands, shirts and crowds' backs are the hardest negatives.
            anywhere = complex(*random.uniform(0.1, 0.9, 2) * rgb.shape[1::-1])
            return _placed(rgb, faces, cmath.rect(_log_uniform(random, 0.4, 2), random.normal(0, 0.15)), anywhere)
        sizes = _sizes(faces)
        chosen = _drawn(np.cumsum(np.minimum(sizes, 60) ** 2), random)
        largest = min(170, _MOST_ENLARGED * sizes[chosen])
        size = _log_uniform(random, min(12, largest), largest)
        tile = _around(rgb, faces, chosen, size / sizes[chosen], random.normal(0, 0.17), random, framed=size > 50)
        return self._partly_hidden(tile, random) if size > 30 and random.random() < 0.15 else tile

    def _portrait(self, random: np.random.Generator) -> Tile:
        rgb, faces = self._any_portrait(random)
        size = _log_uniform(random, *((12, 48), (48, 200), (200, 420))[_drawn(np.array([0.3, 0.97, 1]), random)])
        tilt = min(max(random.normal(0, 0.1 if random.random() < 0.6 else 0.4), -0.8), 0.8)
        # The background is black padding, a scene, or the flat colour of a page or a collage.
        backdrop, background = random.random(), None
        if backdrop < 0.75:
            background = self._negative(random)[0] if backdrop < 0.45 else _flat(random)
        tile = _around(rgb, faces, 0, size / _sizes(faces)[0], tilt, random, framed=True, background=background)
        return self._partly_hidden(tile, random) if size > 30 and random.random() < 0.18 else tile

    def _any_portrait(self, random: np.random.Generator) -> Tile:
        _, rgb, faces = self._portraits[random.integers(len(self._portraits))]
        return _covered(rgb, faces[0, LANDMARKS], random) if random.random() < 0.17 else rgb, faces

    def _row(self, random: np.random.Generator) -> Tile:
        """A tile of portraits cheek to cheek, where two neighbours' halves look like one more face."""
        tile, parts, size = np.zeros((TILE, TILE, 3), np.uint8), [], _log_uniform(random, 45, 130)
        left, level = -random.uniform(0, 0.4 * size), random.uniform(55, TILE - 55)
        while left < TILE:
            rgb, faces = self._any_portrait(random)
            x1, y1, x2, y2 = faces[0, BOX]
            scale = size * random.uniform(0.9, 1.1) / (y2 - y1)
            width = (x2 - x1) * scale * random.uniform(0.8, 1.35)
            place = complex(left + width / 2, random.normal(level, 0.05 * size))
            strip, moved = _placed(rgb, faces[:1], scale, complex(x1 + x2, y1 + y2) / 2, place)
            tile[:, max(0, round(left)) :] = strip[:, max(0, round(left)) :]
            parts.append(moved)
            left += width
        return tile, np.concatenate(parts)

    def _negative(self, random: np.random.Generator) -> Tile:
        _, rgb, places = self._negatives[random.integers(len(self._negatives))]
        if (places[:, SCORE] == 0).any():
            return _flat(random), _NO_FACES
        if len(places) and random.random() < 0.7:
            row = _drawn(places[:, SCORE].cumsum(), random)
            x1, y1, x2, y2 = places[row, BOX]
            scale = min(_log_uniform(random, 16, 150) / _sizes(places)[row], _MOST_ENLARGED)
            turn, focus = cmath.rect(scale, random.normal(0, 0.25)), complex(x1 + x2, y1 + y2) / 2
            return _placed(rgb, _NO_FACES, turn, focus, complex(*random.uniform(50, 110, 2)))
        quarters = _drawn(np.array([0.7, 0.8, 0.9, 1]), random)
        turn = _log_uniform(random, 0.8, 2.5) * TILE / max(rgb.shape) * 1j**quarters
        return _placed(rgb, _NO_FACES, turn, complex(*(random.uniform(0.3, 0.7, 2) * rgb.shape[1::-1])))

    def _partly_hidden(self, tile: Tile, random: np.random.Generator) -> Tile:
        """The tile with part of its largest face hidden by another picture, as by a hand or a neighbour."""
        rgb, faces = tile
        if len(faces):
            sizes = _sizes(faces)
            (x1, y1, x2, y2), size = faces[sizes.argmax(), BOX], sizes.max()
            at = complex(x1 + x2, y1 + y2) / 2 + cmath.rect(size * random.uniform(0.25, 0.6), random.uniform(0, 7))
            sides = (size * random.uniform((0.2, 0.4), (0.6, 1.2))).tolist()
            outline = (at.real, at.imag), sides, random.uniform(0, 180)
            matte = cv2.ellipse(np.zeros((TILE, TILE), np.uint8), outline, 255, cv2.FILLED)
            cv2.copyTo(self._negative(random)[0], matte, rgb)
        return tile


def _covered(rgb: np.ndarray, landmarks_xy: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The picture with a mask or sunglasses drawn on the face. The landmarks stay those of the bare face."""
    (turn, shift), offset = similarity_to_template(landmarks_xy), nose_offset(landmarks_xy)
    crop, in_sunglasses = warp(rgb, turn, shift, CROP_SIDE), abs(offset) < 7 and random.random() < 0.4
    drawn = with_drawn_sunglasses(crop, random) if in_sunglasses else masked(crop, offset, random)
    changed = 255 - cv2.inRange(cv2.absdiff(drawn, crop), np.zeros(3), np.ones(3))
    back = warp(np.dstack([drawn, changed]), 1 / turn, -shift / turn, max(rgb.shape))[: len(rgb), : rgb.shape[1]]
    return cv2.copyTo(cv2.cvtColor(back, cv2.COLOR_RGBA2RGB), (back[..., 3] > 200).view(np.uint8), rgb.copy())


def _sizes(faces: np.ndarray) -> np.ndarray:
    return (faces[:, 2:4] - faces[:, 0:2]).max(axis=1)


def _drawn(cumulative_odds: np.ndarray, random: np.random.Generator) -> int:
    return int(cumulative_odds[:-1].searchsorted(random.uniform(0, cumulative_odds[-1])))


def _flat(random: np.random.Generator) -> np.ndarray:
    return np.full((TILE, TILE, 3), random.integers(256, size=random.choice((1, 3))), np.uint8)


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
    quarters = int(random.integers(1, 4)) if random.random() < 0.08 else 0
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


def _placed(rgb: np.ndarray, faces: np.ndarray, turn: complex, focus: complex, place: complex = _CENTRE) -> Tile:
    """The photo scaled and turned about `focus`, which lands on `place`."""
    shift = place - turn * focus
    tile = warp(rgb, turn, shift, TILE)
    if not len(faces):
        return tile, faces
    centres = turn * ((faces[:, 0] + faces[:, 2]) + 1j * (faces[:, 1] + faces[:, 3])) / 2 + shift
    centres_xy = centres.view(centres.real.dtype).reshape(-1, 2)
    half = (faces[:, 2:4] - faces[:, 0:2]) * abs(turn) / 2
    points = turn * (faces[:, 4:14:2] + 1j * faces[:, 5:14:2]) + shift
    moved = faces.copy()
    moved[:, 0:2], moved[:, 2:4] = centres_xy - half, centres_xy + half
    moved[:, 4:14:2], moved[:, 5:14:2] = points.real, points.imag
    moved[((centres_xy < 0) | (centres_xy > TILE)).any(axis=1), SCORE] = 0
    return tile, moved[((moved[:, 2:4] > 0) & (moved[:, 0:2] < TILE)).all(axis=1)]


def _varied(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    lines, grey, tint = random.random(3)
    if grey < 0.1 or tint < 0.5:  # Without the colour of skin, small faces are much harder to find.
        saturation, contrast = (0 if grey < 0.1 else random.uniform(0.4, 1.4)), random.uniform(0.6, 1.2)
        colours = contrast * (saturation * (np.eye(3) + random.normal(0, 0.04, (3, 3)) - _LUMA) + _LUMA)
        rgb = cv2.transform(rgb, np.column_stack([colours, np.full(3, (1 - contrast) * random.uniform(0, 200))]))
    return degraded(under_lines(rgb, random) if lines < 0.08 else rgb, random, smallest=0.6)


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
