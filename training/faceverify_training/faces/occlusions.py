"""Masks and sunglasses on aligned faces. The target stays that of the uncovered face."""

import cv2
import numpy as np

from faceverify.models.embedder import CROP_SIDE

_FRAME = (CROP_SIDE, CROP_SIDE)
_COMMON_MASKS = np.array([(235, 235, 238), (150, 195, 225), (120, 170, 215), (28, 28, 32), (160, 210, 200)])
_LENSES = (np.s_[46:61, 30:47], np.s_[46:61, 65:82])
_CHEEKS = np.s_[70:84, 36:76]


def masked(crop_rgb: np.ndarray, nose_offset: float, random: np.random.Generator) -> np.ndarray:
    """With a drawn mask. `nose_offset` is how far the nose lies to one side, as `Pack.nose_offsets` gives it."""
    bridge, cheek = random.uniform(56, 70), random.uniform(3, 12)
    middle, reach = 56 + nose_offset, random.uniform(35, 44)
    # On a turned head the mask ends just past the nose, and runs far back along the near cheek.
    left, right = 56 - reach - 1.1 * nose_offset, 56 + reach - 1.1 * nose_offset
    left, right = min(left, middle - 6), max(right, middle + 6)
    outline = np.array(
        [
            *((middle - 5, bridge), (middle + 5, bridge), (right, bridge + cheek), (right - 2, 94)),
            *(((middle + right) / 2 + 4, 114), ((middle + left) / 2 - 4, 114), (left + 2, 94), (left, bridge + cheek)),
        ]
    ) + random.normal(0, 1.3, (8, 2))
    matte = np.zeros(_FRAME, np.uint8)
    cv2.fillPoly(matte, [outline.astype(np.int32)], 255)
    for corner, side in ((outline[2], 1), (outline[7], -1)):
        ear = corner + np.array([side * 14, -random.uniform(6, 14)])
        cv2.line(matte, corner.astype(int).tolist(), ear.astype(int).tolist(), 255)

    colour = _COMMON_MASKS[random.integers(len(_COMMON_MASKS))] if random.random() < 0.6 else random.uniform(0, 255, 3)
    folds, cells = random.integers((4, 2), (18, 6)), int(random.integers(6, 40))
    cloth = cv2.resize((colour * random.normal(0.93, 0.07, (*folds, 1))).astype(np.float32), _FRAME)
    if random.random() < 0.25:
        cloth = cloth + cv2.resize(random.normal(0, 45, (cells, cells, 3)).astype(np.float32), _FRAME)
    exposure = min(1.1, 0.35 + float(crop_rgb[30:64, 36:76].mean()) / 200)
    return _laid_over(crop_rgb, (exposure * cloth).clip(0, 255).astype(np.uint8), matte)


def wears_sunglasses(crop_rgb: np.ndarray) -> bool:
    """Whether both eyes lie under something much darker than the cheeks."""
    red = crop_rgb[..., 0]
    skin = np.median(red[_CHEEKS])
    return bool(skin > 90 and max(np.percentile(red[lens], 80) for lens in _LENSES) < 0.4 * skin)


def with_sunglasses(crop_rgb: np.ndarray, wearer_rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With the sunglasses of another face in a like pose, so that their shape and reflections are real."""
    red = wearer_rgb[..., 0]
    dark = np.zeros(_FRAME, np.uint8)
    dark[38:76, 14:98] = red[38:76, 14:98] < 0.55 * np.median(red[_CHEEKS])
    outlines, _ = cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    lenses = [outline for outline in outlines if cv2.contourArea(outline) > 150]
    opacity = 255 if random.random() < 0.7 else int(random.integers(170, 255))
    matte = cv2.drawContours(np.zeros(_FRAME, np.uint8), lenses, -1, opacity, cv2.FILLED)
    return _laid_over(crop_rgb, wearer_rgb, matte)


def _laid_over(crop_rgb: np.ndarray, cover_rgb: np.ndarray, matte: np.ndarray) -> np.ndarray:
    share = cv2.GaussianBlur(matte.astype(np.float32) / 255, (3, 3), 0)
    return cv2.blendLinear(cover_rgb, crop_rgb, share, 1 - share)
