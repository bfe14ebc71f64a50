"""The face check for commercial use. It has no weights of its own: the detector and a few rules stand in."""

import numpy as np

from faceverify.faces.check import Chances, FaceCheck
from faceverify.faces.detector import SUSPECT_SCORE, Detector
from faceverify.models.session import Session

_LENSES = np.s_[47:60, 31:46], np.s_[47:60, 66:81]
_CHEEKS, _LOWER_FACE = np.s_[68:84, 36:76], np.s_[74:104, 36:76]
_ABOVE_A_MASK = np.s_[44:58, 50:62], np.s_[28:40, 42:70], np.s_[58:64, 30:46], np.s_[58:64, 66:82]
# Added to both sides of a ratio, so that noise does not decide it in a dark or a grey photo.
_NOISE_LEVEL, _NOISE_REDNESS = 8, 0.03
# Each pair is the value at which a chance is 1, and that at which it is 0; read off the people set aside.
_UPRIGHT_LEAD = 0.025, 0.0
_LENS_BRIGHTNESS, _MASK_REDNESS, _MASK_BRIGHTNESS = (0.26, 0.42), (0.36, 0.6), (0.3, 0.45)


class RuleCheck(FaceCheck):
    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def load(self) -> Session:
        return self._detector.load()

    def chances(self, crop_rgb: np.ndarray) -> Chances:
        return Chances(self._upright_chance(crop_rgb), *_cover_chances(crop_rgb), distorted=0.0)

    def _upright_chance(self, crop_rgb: np.ndarray) -> float:
        """The chance that the face is upright. YuNet finds it at any turn, but is surest the right way up."""
        turns = [np.rot90(crop_rgb, quarters) for quarters in range(4)]
        found = self._detector.candidates(np.vstack([np.hstack(turns[:2]), np.hstack(turns[2:])]), SUSPECT_SCORE)
        is_first = found.centres_xy.max(axis=1) < len(crop_rgb)
        return _chance(found[is_first].best_score - found[~is_first].best_score, _UPRIGHT_LEAD)


def _cover_chances(crop_rgb: np.ndarray) -> tuple[float, float]:
    """The chances of a mask and of sunglasses. Each compares parts of one face, so skin and light cancel."""
    levels = crop_rgb.astype(np.float32) + _NOISE_LEVEL
    lower, *upper = (np.median(levels[part], axis=(0, 1)) for part in (_LOWER_FACE, *_ABOVE_A_MASK))
    skin = np.median(upper, axis=0)
    mask = max(_chance(_redness(lower) / _redness(skin), _MASK_REDNESS), _chance(lower[0] / skin[0], _MASK_BRIGHTNESS))
    red = levels[..., 0]
    lenses = max(np.percentile(red[lens], 75) for lens in _LENSES)
    return mask, _chance(float(lenses / np.median(red[_CHEEKS])), _LENS_BRIGHTNESS)


def _redness(colour_rgb: np.ndarray) -> float:
    """How much redder than green a colour is. Skin of any shade is, and most masks are not."""
    return max(0.0, float(np.log(colour_rgb[0] / colour_rgb[1]))) + _NOISE_REDNESS


def _chance(value: float, bounds: tuple[float, float]) -> float:
    sure, unlikely = bounds
    return min(1.0, max(0.0, float(value - unlikely) / (sure - unlikely)))
