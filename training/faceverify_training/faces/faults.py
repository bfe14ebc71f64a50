"""What one camera does to every face before it. Strangers who share such a fault look alike to a network.

A fault is drawn once and then applied to several aligned crops, so that the twin towers see pairs that share it.
"""

from collections.abc import Callable

import cv2
import numpy as np

from faceverify.faces.align import TEMPLATE_XY, similarity_to_template
from faceverify.models.embedder import CROP_SIDE

Fault = Callable[[np.ndarray], np.ndarray]
DrawFault = Callable[[np.random.Generator], Fault]

_ROWS, _COLUMNS = np.mgrid[:CROP_SIDE, :CROP_SIDE]
_PLACES = _COLUMNS + 1j * _ROWS
_TEMPLATE = TEMPLATE_XY @ (1, 1j)
_FACE_CENTRE = 56 + 66j
_LENS_RADIUS = 105  # pixels of the aligned frame, about one face's height
_GREY = np.array([0.299, 0.587, 0.114], np.float32)


def wide_lens(random: np.random.Generator) -> Fault:
    """Barrel distortion, as a doorbell gives someone who stands close to it."""
    return lens_of(random.uniform(0.5, 3.5), random)


def lens_of(strength: float, random: np.random.Generator) -> Fault:
    centre = _FACE_CENTRE + complex(*random.normal(0, 11, 2))
    return _warped(lambda xy: centre + (xy - centre) * (1 + strength * abs((xy - centre) / _LENS_RADIUS) ** 2))


def wrong_proportions(random: np.random.Generator) -> Fault:
    """A frame drawn too narrow or, less often, too wide."""
    return width_of(random.uniform(0.5, 0.85) if random.random() < 0.7 else random.uniform(1.2, 1.8), random)


def width_of(width: float, random: np.random.Generator) -> Fault:
    """A frame drawn at this multiple of its true width. The head may be tilted in it."""
    across = np.exp(1j * random.normal(0, 0.1))
    return _warped(lambda xy: xy + across * ((xy - _FACE_CENTRE) / across).real * (1 / width - 1))


def shake(random: np.random.Generator) -> Fault:
    along = np.linspace(-0.5, 0.5, 64)
    path = (along + 1j * random.normal(0, 0.4) * along**2) * random.uniform(5, 15) * np.exp(1j * random.uniform(0, 7))
    path -= path.mean()
    kernel = np.histogram2d(path.imag, path.real, 17, [(-8.5, 8.5)] * 2)[0]
    return lambda crop_rgb: cv2.filter2D(crop_rgb, -1, kernel / kernel.sum())


def night_camera(random: np.random.Generator) -> Fault:
    """Infrared light from beside the lens: no colour, pale skin and lips, few pixels and much noise."""
    mix, side = random.dirichlet((8, 2, 1)).astype(np.float32), int(random.integers(44, 100))
    lamp = np.exp(-(abs((_PLACES - _FACE_CENTRE) / random.uniform(50, 140)) ** 2)) * random.uniform(0.5, 1.3)
    gamma, noise = random.uniform(0.5, 1.1), random.uniform(2, 9)

    def harmed(crop_rgb: np.ndarray) -> np.ndarray:
        grey = cv2.resize(255 * lamp * (crop_rgb @ mix / 255) ** gamma, (side, side), interpolation=cv2.INTER_AREA)
        return as_crop(cv2.resize(grey + random.normal(0, noise, grey.shape), (CROP_SIDE, CROP_SIDE))[..., None])

    return harmed


def faded_print(random: np.random.Generator) -> Fault:
    """An old print, in which each dye has faded by its own amount and the paper has yellowed."""
    black, white = random.uniform(20, 90) + random.normal(0, 14, 3), random.normal((235, 222, 195), 12)
    saturation, gamma = random.uniform(0, 0.8), np.exp(random.normal(0, 0.2, 3) + random.normal(0, 0.2))
    softness, grain = random.uniform(0.4, 1.3), random.uniform(1, 6)

    def harmed(crop_rgb: np.ndarray) -> np.ndarray:
        levels = (cv2.GaussianBlur(_desaturated(crop_rgb, saturation), (0, 0), softness) / 255) ** gamma
        return as_crop(black + (white - black) * levels + random.normal(0, grain, (CROP_SIDE, CROP_SIDE, 1)))

    return harmed


def identity_card(random: np.random.Generator) -> Fault:
    """A pale print, often grey and out of proportion, under families of fine wavy lines."""
    cover = np.zeros((CROP_SIDE, CROP_SIDE))
    for _ in range(random.integers(1, 4)):
        turned = (_PLACES - complex(*random.uniform(-60, 170, 2))) * np.exp(1j * random.uniform(0, 7))
        across = abs(turned) if random.random() < 0.3 else turned.imag
        across = across + random.uniform(0, 9) * np.sin(turned.real / random.uniform(4, 25))
        spacing = random.uniform(3, 14)
        from_line = abs(across % spacing - spacing / 2)
        cover = np.maximum(cover, np.exp(-((from_line / random.uniform(0.45, 1.0)) ** 2)))
    cover = cover[..., None] * random.uniform(0.2, 0.7)
    ink, paper, paleness = random.uniform(0, 255, 3), random.uniform(190, 255, 3), random.uniform(0, 0.45)
    saturation, width = random.choice([0, random.uniform(0.4, 1)]), random.uniform(0.85, 1.15)
    reshaped = _warped(lambda xy: xy + (xy - _FACE_CENTRE).real * (1 / width - 1))

    def harmed(crop_rgb: np.ndarray) -> np.ndarray:
        printed = (1 - paleness) * _desaturated(reshaped(crop_rgb), saturation) + paleness * paper
        return as_crop(printed + cover * (ink - printed))

    return harmed


def tight_crop(random: np.random.Generator) -> Fault:
    """A photo that ends at the brows, cheeks and chin. Alignment leaves black around it."""
    left, top, right, bottom = random.integers((16, 20, 85, 103), (28, 39, 97, 113))
    inside = (left <= _COLUMNS) & (right > _COLUMNS) & (top <= _ROWS) & (bottom > _ROWS)
    return lambda crop_rgb: crop_rgb * inside[..., None]


FAULTS: dict[DrawFault, float] = {
    wide_lens: 1.2,
    wrong_proportions: 1.5,
    shake: 0.7,
    night_camera: 0.5,
    faded_print: 0.3,
    identity_card: 4,
    tight_crop: 0.3,
}
"""How often each is drawn, relative to the others. Cards lead because their patterns vary most."""

COHORT_DISTORTIONS: dict[str, DrawFault] = {
    "wide lens": lambda random: lens_of(random.uniform(1.2, 4), random),
    "too narrow": lambda random: width_of(random.uniform(0.45, 0.7), random),
    "too wide": lambda random: width_of(random.uniform(1.4, 2.1), random),
}
"""For a model's cohort only. Thresholds that were fitted to such faces would be too strict for every clear photo."""

CHECK_DISTORTIONS = (
    (lens_of, (0.5, 3.0), (5.5, 10.0)),
    (width_of, (0.56, 0.9), (0.3, 0.44)),
    (width_of, (1.1, 1.7), (2.2, 3.0)),
)
"""For the face check: each distortion, the strengths at which a face can be judged, and those at which it cannot."""


def as_crop(levels: np.ndarray) -> np.ndarray:
    """The levels rounded to bytes, with a grey picture's one channel repeated."""
    return np.broadcast_to(levels.clip(0, 255).round(), (CROP_SIDE, CROP_SIDE, 3)).astype(np.uint8)


def _desaturated(crop_rgb: np.ndarray, saturation: float) -> np.ndarray:
    return saturation * crop_rgb + (1 - saturation) * (crop_rgb @ _GREY)[..., None]


def _warped(source_of: Callable[[np.ndarray], np.ndarray]) -> Fault:
    """A fault that warps a crop. `source_of` maps each place x + iy of the result to its place in the true crop.

    The detector would find the landmarks where they have moved to, so the result is aligned again on those.
    """
    moved = _TEMPLATE.copy()
    for _ in range(40):
        moved += 0.4 * (_TEMPLATE - source_of(moved))
    turn, shift = similarity_to_template(np.column_stack([moved.real, moved.imag]))
    source = source_of((_PLACES - shift) / turn).astype(np.complex64)
    x, y = source.real.copy(), source.imag.copy()
    # Repeated edges would leave streaks, by which a network could tell the fault as it cannot in a real photo.
    return lambda crop_rgb: cv2.remap(crop_rgb, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
