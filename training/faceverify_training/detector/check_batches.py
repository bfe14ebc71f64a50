"""Batches for the face check. Whether a real face wears sunglasses is model-labelled, by how dark its eyes are."""

import cmath
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from faceverify.faces.align import warp
from faceverify.faces.check import CHECK_SIDE, Chances, FaceCheck, halved
from faceverify.models.embedder import CROP_SIDE, Crops
from faceverify_training.detector.patterns import under_lines
from faceverify_training.engine.devices import Batch
from faceverify_training.faces.augment import degraded
from faceverify_training.faces.faults import CHECK_DISTORTIONS, identity_card, night_camera
from faceverify_training.faces.lighting import Lighting
from faceverify_training.faces.occlusions import (
    EYE_Y,
    LEFT_EYE_X,
    RIGHT_EYE_X,
    masked,
    wears_sunglasses,
    with_drawn_sunglasses,
    with_sunglasses,
)
from faceverify_training.faces.pack import Pack

Example = tuple[np.ndarray, Chances]
UNKNOWN = -1  # a label that adds nothing to the loss

_NO_FACE, _SCENE_FACE = Chances(0, UNKNOWN, UNKNOWN, UNKNOWN), Chances(1, UNKNOWN, UNKNOWN, 0)
_MOST_PORTRAITS = 80_000
_IN_HARD_LIGHT = 0.2  # the share of covered portraits in hard light, so that a shadow does not rule out a cover
_HARD = 0.08  # a crop on which the shipped check is wrong by more than this is drawn more often


class CheckBatches:
    def __init__(
        self,
        portraits: Pack,
        real_masks: Pack | None,
        mined: dict[str, np.ndarray],
        seed: int,
        lighting: Lighting | None = None,
    ) -> None:
        self._portraits, self._seed, self._lighting = portraits, seed, lighting
        shipped = FaceCheck()
        hard_faces = [crop for crop in mined["faces"] if 1 - shipped.chances(crop).face > _HARD]
        hard_non_faces = [crop for crop in mined["non_faces"] if shipped.chances(crop).face > _HARD]
        self._kept = np.random.default_rng(seed).permutation(np.flatnonzero(~portraits.aside))[:_MOST_PORTRAITS]
        masks = [halved(real_masks[row]) for row in np.flatnonzero(~real_masks.aside).tolist()] if real_masks else []
        self._real_masks = np.array(masks)
        dark = np.array([_has_dark_eyes(portraits[row]) for row in self._kept])
        self._plain = self._kept[~dark]
        self._wearers = np.array([row for row in self._kept[dark] if wears_sunglasses(portraits[row])], int)
        self.counts = {"portraits": len(self._kept), "real_masks": len(self._real_masks)}
        self.counts |= {f"mined_{kind}": len(crops) for kind, crops in mined.items()}
        # Each kind's share, or 0 where the data has none of it.
        shares = {
            self._portrait: 0.12,
            self._in_hard_light: 0.06 * bool(lighting),
            self._on_a_card_or_at_night: 0.02,
            self._distorted: 0.08,
            _drawn_from(mined["faces"], _SCENE_FACE): 0.22 * bool(len(mined["faces"])),
            _drawn_from(hard_faces, _SCENE_FACE): 0.1 * bool(hard_faces),
            self._real_mask: 0.025 * bool(len(self._real_masks)),
            self._drawn_mask: 0.05,
            self._real_sunglasses: 0.025 * bool(len(self._wearers)),
            self._added_sunglasses: 0.05,
            _drawn_from(mined["non_faces"], _NO_FACE): 0.28 * bool(len(mined["non_faces"])),
            _drawn_from(hard_non_faces, _NO_FACE): 0.14 * bool(hard_non_faces),
            self._straddling: 0.05,
            self._overturned: 0.03,
        }
        self._kinds, self._odds = list(shares), np.array(list(shares.values())) / sum(shares.values())

    def batch(self, number: int, size: int) -> Batch:
        random = np.random.default_rng([self._seed, number])
        examples = [self._kinds[kind](random) for kind in random.choice(len(self._kinds), size, p=self._odds)]
        return {
            "pictures": np.stack([_varied(crop, random) for crop, _ in examples]),
            "labels": np.array([labels for _, labels in examples], np.float32),
        }

    def _portrait(self, random: np.random.Generator) -> Example:
        crop = self._portraits[_one(self._kept, random)]
        return halved(crop), Chances(1, 0, UNKNOWN if _has_dark_eyes(crop) else 0, 0)

    def _in_hard_light(self, random: np.random.Generator) -> Example:
        """An uncovered face lit from above, which darkens the eyes like sunglasses and the jaw like a mask."""
        return self._lit(self._portraits[_one(self._plain, random)], random, share=1), Chances(1, 0, 0, 0)

    def _on_a_card_or_at_night(self, random: np.random.Generator) -> Example:
        fault = (identity_card if random.random() < 0.7 else night_camera)(random)
        return halved(fault(self._portraits[_one(self._plain, random)])), Chances(1, 0, 0, 0)

    def _distorted(self, random: np.random.Generator) -> Example:
        (distortion, *ranges), too_far = _one(CHECK_DISTORTIONS, random), random.random() < 0.5
        fault = distortion(random.uniform(*ranges[too_far]), random)
        return halved(fault(self._portraits[_one(self._plain, random)])), Chances(1, 0, 0, too_far)

    def _real_mask(self, random: np.random.Generator) -> Example:
        return _one(self._real_masks, random), Chances(1, 1, UNKNOWN, 0)

    def _drawn_mask(self, random: np.random.Generator) -> Example:
        row = _one(self._plain, random)
        crop = masked(self._portraits[row], self._portraits.nose_offsets[row], random)
        return self._lit(crop, random), Chances(1, 1, 0, 0)

    def _real_sunglasses(self, random: np.random.Generator) -> Example:
        return self._lit(self._portraits[_one(self._wearers, random)], random), Chances(1, 0, 1, 0)

    def _added_sunglasses(self, random: np.random.Generator) -> Example:
        crop, has_mask = self._portraits[_one(self._plain, random)], random.random() < 0.08
        if len(self._wearers) and random.random() < 0.5:
            crop = with_sunglasses(crop, self._portraits[_one(self._wearers, random)], random)
        else:
            crop = with_drawn_sunglasses(crop, random)
        return self._lit(masked(crop, 0, random) if has_mask else crop, random), Chances(1, has_mask, 1, 0)

    def _straddling(self, random: np.random.Generator) -> Example:
        """A false face, made of the inner eyes of two neighbours placed where one face's eyes belong."""
        left_end, right_start, gap = random.integers((81, 12, 0), (101, 31, 5)).tolist()
        left, right = (self._portraits[_one(self._kept, random)] for _ in range(2))
        between = np.full((CROP_SIDE, gap, 3), random.integers(256), np.uint8)
        row = np.hstack([left[:, :left_end], between, np.roll(right[:, right_start:], random.integers(-5, 6), axis=0)])
        far_eye_x = left_end + gap + LEFT_EYE_X - right_start
        scale = (RIGHT_EYE_X - LEFT_EYE_X) / (far_eye_x - RIGHT_EYE_X) * random.uniform(0.9, 1.35)
        shift = complex(CROP_SIDE / 2, EYE_Y) - scale * complex((RIGHT_EYE_X + far_eye_x) / 2, EYE_Y)
        return halved(warp(row, scale, shift, CROP_SIDE)), _NO_FACE

    def _overturned(self, random: np.random.Generator) -> Example:
        turn = cmath.rect(random.uniform(0.75, 1.2), random.normal(0, 0.2)) * (-1, -1, 1j, -1j)[random.integers(4)]
        shift = complex(*random.normal((56, 70), 5)) - turn * complex(56, 70)
        return halved(warp(self._portraits[_one(self._kept, random)], turn, shift, CROP_SIDE)), _NO_FACE

    def _lit(self, crop_rgb: np.ndarray, random: np.random.Generator, share: float = _IN_HARD_LIGHT) -> np.ndarray:
        return halved(self._lighting(random)(crop_rgb) if self._lighting and random.random() < share else crop_rgb)


def _drawn_from(crops_rgb: Crops, labels: Chances) -> Callable[[np.random.Generator], Example]:
    def example(random: np.random.Generator) -> Example:
        crop = _one(crops_rgb, random)
        return cv2.cvtColor(crop, cv2.COLOR_RGB2BGR) if not labels.face and random.random() < 0.1 else crop, labels

    return example


def _has_dark_eyes(crop_rgb: np.ndarray) -> bool:
    """Whether the eyes are much darker than the cheeks. About half of such faces wear sunglasses."""
    red = crop_rgb[..., 0]
    return max(cv2.mean(red[46:61, 30:47])[0], cv2.mean(red[46:61, 65:82])[0]) < 0.47 * cv2.mean(red[70:84, 36:76])[0]


def _one(rows: Sequence[Any] | np.ndarray, random: np.random.Generator) -> Any:
    return rows[int(random.integers(len(rows)))]


def _varied(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The crop with random changes. Faces and other things get the same ones, so that no change tells them apart."""
    mirror, cut, lines, blur, hide = random.random(5)
    zoom, tilt, right, down = random.normal(0, (0.07, 0.07, 1.4, 1.4))
    turn, centre = cmath.exp(complex(zoom, tilt)), complex(28, 34)
    crop = cv2.flip(crop, 1) if mirror < 0.5 else crop
    if lines < 0.05:
        crop = under_lines(crop, random, (2.5, 8))
    if blur < 0.04:
        crop = cv2.GaussianBlur(crop, (0, 0), random.uniform(1, 3))
    crop = warp(degraded(crop, random, smallest=0.35), turn, centre * (1 - turn) + complex(right, down), CHECK_SIDE)
    if hide < 0.12:
        x, y, width, height = random.integers((0, 0, 5, 5), (50, 50, 20, 20))
        crop[y : y + height, x : x + width] = crop[random.integers(CHECK_SIDE), random.integers(CHECK_SIDE)]
    if cut < 0.2:
        left, top, right, bottom = random.integers(1, (14, 19, 14, 8))
        crop[:top] = crop[-bottom:] = crop[:, :left] = crop[:, -right:] = 0
    return crop
