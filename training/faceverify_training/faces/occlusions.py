"""Masks and sunglasses on aligned faces. The target stays that of the uncovered face."""

from collections.abc import Sequence

import cv2
import numpy as np

from faceverify.faces.align import TEMPLATE_XY
from faceverify.models.embedder import CROP_SIDE
from faceverify.system.workers import ordered_map
from faceverify_training.faces.pack import Pack

LEFT_EYE_X, RIGHT_EYE_X = TEMPLATE_XY[:2, 0].tolist()
EYE_Y = TEMPLATE_XY[0, 1].item()

_FRAME = (CROP_SIDE, CROP_SIDE)
_COMMON_MASKS = np.array([(235, 235, 238), (150, 195, 225), (120, 170, 215), (28, 28, 32), (160, 210, 200)])
_LENSES = (np.s_[..., 46:61, 30:47], np.s_[..., 46:61, 65:82])
_CHEEKS = np.s_[..., 70:84, 36:76]
_MOST_COVERS = 4096  # of each kind
_MASKED, _IN_SUNGLASSES = 0.14, 0.11  # shares of a batch
_REFLECTING = 0.2


def masked(crop_rgb: np.ndarray, nose_offset: float, random: np.random.Generator) -> np.ndarray:
    """The crop with a drawn mask. `nose_offset` is how far the nose lies to one side, as in `Pack.nose_offsets`."""
    exposure = min(1.1, 0.35 + float(crop_rgb[30:64, 36:76].mean()) / 200)
    return _laid_over(crop_rgb, _mask(nose_offset, exposure, random))


def _mask(nose_offset: float, exposure: float, random: np.random.Generator) -> np.ndarray:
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
    return _cover(exposure * cloth, matte)


def in_plain_mask(crop_rgb: np.ndarray, colour_rgb: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """The crop with nearly the same mask every time, which makes strangers more alike than varied masks do."""
    outline = np.array([(22, 68), (56, 63), (90, 68), (87, 106), (56, 116), (25, 106)])
    outline = (outline - (56, 66)) * random.uniform(0.9, 1.15, 2) + random.normal((56, 66), (5, 2.5))
    colour = random.normal(colour_rgb, 6).clip(0, 255)
    covered = cv2.fillPoly(crop_rgb.copy(), [outline.astype(np.int32)], colour.tolist(), cv2.LINE_AA)
    for share in (0.25, 0.5, 0.75):
        pleat = (1 - share) * outline[[0, 2]] + share * outline[[5, 3]] + [(6, 0), (-6, 0)]
        cv2.polylines(covered, [pleat.astype(np.int32)], False, (0.85 * colour).tolist(), 1, cv2.LINE_AA)
    return covered


def in_flat_sunglasses(crop_rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The crop with nearly the same black sunglasses every time, which make strangers most alike."""
    colour = [int(random.integers(5, 30))] * 3
    half_width, half_height, y = random.integers((14, 9, 51), (19, 14, 54)).tolist()
    drawn = _with_lenses(crop_rgb, y, (half_width, half_height), colour, edge=cv2.LINE_AA)
    return cv2.line(drawn, (16, y - 4), (96, y - 4), colour, 2, cv2.LINE_AA)


def with_drawn_sunglasses(crop_rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The crop with drawn sunglasses that vary in shape, tint and opacity."""
    half_width, half_height, drop = random.integers((12, 8, -1), (19, 14, 4)).tolist()
    colour, y = (random.uniform(0, 35) + random.uniform(0, 25, 3)).tolist(), round(EYE_Y) + drop
    is_round, reach = random.random() < 0.7, (20, 44)[random.integers(2)]
    drawn = _with_lenses(crop_rgb, y, (half_width, half_height), colour, is_round)
    cv2.line(drawn, (56 - reach, y - 3), (56 + reach, y - 3), colour, 2)
    opacity = min(1.0, random.uniform(0.8, 1.3))
    return cv2.addWeighted(drawn, opacity, crop_rgb, 1 - opacity, 0)


def _with_lenses(
    crop_rgb: np.ndarray,
    y: int,
    half_sides: tuple[int, int],
    colour: Sequence[float],
    is_round: bool = True,
    edge: int = cv2.LINE_8,
) -> np.ndarray:
    drawn, (across, down) = crop_rgb.copy(), half_sides
    for x in (round(LEFT_EYE_X), round(RIGHT_EYE_X)):
        if is_round:
            cv2.ellipse(drawn, (x, y), half_sides, 0, 0, 360, colour, cv2.FILLED, edge)
        else:
            cv2.rectangle(drawn, (x - across, y - down), (x + across, y + down), colour, cv2.FILLED, edge)
    return drawn


def wears_sunglasses(crops_rgb: np.ndarray) -> np.ndarray:
    """Whether both eyes lie under something much darker than the cheeks, for one crop or a stack of them."""
    red, pixels = crops_rgb[..., 0], (-2, -1)
    skin = np.median(red[_CHEEKS], axis=pixels)
    return (skin > 90) & (np.maximum(*(np.percentile(red[lens], 80, axis=pixels) for lens in _LENSES)) < 0.4 * skin)


def with_sunglasses(crop_rgb: np.ndarray, wearer_rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The crop with the sunglasses of another face in a like pose, so their shape and reflections are real."""
    return _laid_over(crop_rgb, _sunglasses(wearer_rgb, random))


def _sunglasses(wearer_rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    red = wearer_rgb[..., 0]
    dark = np.zeros(_FRAME, np.uint8)
    dark[38:76, 14:98] = red[38:76, 14:98] < 0.55 * np.median(red[_CHEEKS])
    outlines, _ = cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    lenses = [outline for outline in outlines if cv2.contourArea(outline) > 150]
    opacity = 255 if random.random() < 0.7 else int(random.integers(170, 255))
    return _cover(wearer_rgb, cv2.drawContours(np.zeros(_FRAME, np.uint8), lenses, -1, opacity, cv2.FILLED))


def _reflecting(cover_rgba: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The cover with patches of colour inside its rim, as mirrored lenses and printed cloth have."""
    cells = (*random.integers(3, 24, 2), 1)
    colours = random.uniform(0, 200, 3) * random.uniform(0, 1.3, cells) + random.normal(0, 20, (*cells[:2], 3))
    inside = cv2.erode(cover_rgba[..., 3], np.ones((4, 4), np.uint8))
    patches = _cover(cv2.resize(colours, _FRAME, interpolation=cv2.INTER_CUBIC), inside)
    return np.dstack([_laid_over(cover_rgba[..., :3], patches), cover_rgba[..., 3]])


def _cover(rgb: np.ndarray, matte: np.ndarray) -> np.ndarray:
    return np.dstack([rgb.clip(0, 255).astype(np.uint8), cv2.GaussianBlur(matte, (3, 3), 0)])


def _laid_over(crop_rgb: np.ndarray, cover_rgba: np.ndarray) -> np.ndarray:
    share = cover_rgba[..., 3] / np.float32(255)
    return cv2.blendLinear(np.ascontiguousarray(cover_rgba[..., :3]), np.ascontiguousarray(crop_rgb), share, 1 - share)


class Covers:
    """Masks and sunglasses for every pose, drawn once for a run. The first of `rgba` covers nothing."""

    def __init__(self, pack: Pack, faces: np.ndarray, random: np.random.Generator) -> None:
        count = min(_MOST_COVERS, len(faces))
        mask_offsets = np.sort(pack.nose_offsets[random.choice(faces, count)])
        wearing = np.concatenate([*ordered_map(wears_sunglasses, [shard for shard in pack.shards if len(shard)])])
        wearers = faces[wearing[faces]]
        wearers = random.choice(wearers, count if len(wearers) else 0)
        wearers = wearers[np.argsort(pack.nose_offsets[wearers])]
        covers = [_mask(offset, random.uniform(0.6, 1.1), random) for offset in mask_offsets.tolist()]
        covers += [_sunglasses(pack[wearer], random) for wearer in wearers]
        covers = [_reflecting(cover, random) if random.random() < _REFLECTING else cover for cover in covers]
        self.rgba = np.array([np.zeros_like(covers[0]), *covers])
        self._kinds = [(_MASKED, 1, mask_offsets), (_IN_SUNGLASSES, 1 + count, pack.nose_offsets[wearers])]

    def choose(self, nose_offsets: np.ndarray, random: np.random.Generator, times: float = 1) -> np.ndarray:
        """A row of `rgba` for each face, in a pose like its own. `times` multiplies the share that is covered."""
        rows, draws = np.zeros(len(nose_offsets), int), random.random(len(nose_offsets)) / times
        for share, first, offsets in self._kinds:
            if len(offsets):
                alike = np.searchsorted(offsets[:-1], nose_offsets + random.normal(0, 1.5, len(rows)))
                rows = np.where((draws >= 0) & (draws < share), first + alike, rows)
            draws = draws - share
        return rows
