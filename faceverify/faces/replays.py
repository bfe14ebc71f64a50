"""Whether two faces are one picture, perhaps recompressed or resized, or two frames of one person.

Embeddings cannot tell: resizing a photo moves its embedding further than half a second before the camera does.
So the two aligned crops are laid over each other, and their pixels are compared.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import cv2
import numpy as np

from faceverify.faces.align import TEMPLATE_XY, similarity_to_template
from faceverify.faces.results import EmbeddedFaces, Face
from faceverify.faces.search import LONG_SIDE
from faceverify.faces.tracks import Sighting
from faceverify.reasons import Reason

LEAST_SIMILARITY = 0.6  # of a face and its copy; halving a small face leaves about 0.8
# Chosen on the GRID clips, CelebA and VGGFace2's training people. Lengths are in the crop's pixels.
_BLUR, _MARGIN, _PATCH = 2, 10, 9
# The most that any patch differs, in deviations of the crop's grey levels. JPEG at quality 30 leaves under 0.09,
# and halving a small face under 0.15. A blink leaves more, and so does a head that moves further than a sway.
_MOST_DIFFERENCE, _MOST_IF_MOVED = 0.09, 0.15
# Someone who holds very still can differ as little, but their head sways by this much, whereas a copy stays in place.
_LEAST_SWAY, _MOST_SWAY = 0.12, 2.0
_SURE_DIFFERENCE = 0.02  # under a camera's noise between frames
_REGISTRATION_STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-5)


def refusing_replays(found: EmbeddedFaces, known: Callable[[np.ndarray], Iterable[Sighting]]) -> EmbeddedFaces:
    """The faces, with the code `replayed` on each live one that copies a face that is `known` near its embedding."""

    def checked(probe: Sighting) -> Face:
        others = known(probe.embedding) if probe.face.live else ()
        is_copy = any(is_same_picture(probe, other, max(found.width, found.height)) for other in others)
        return replayed(probe.face) if is_copy else probe.face

    return replace(found, faces=list(map(checked, sightings_in(found))))


def sightings_in(found: EmbeddedFaces) -> list[Sighting]:
    return list(map(Sighting, found.faces, found.crops_rgb, found.embeddings))


def replayed(face: Face) -> Face:
    """The face with the code `replayed`. It looks live, but a picture seen before does not show who is there now."""
    return replace(face, code=Reason.REPLAYED, live=None)


def is_same_picture(probe: Sighting, other: Sighting, photo_side: int) -> bool:
    """Whether the probe is a copy of the other. `photo_side` is the longer side of the probe's photo."""
    inner, whole = _smooth(probe.crop_rgb)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].copy(), _smooth(other.crop_rgb)
    start = np.array([[1, 0, _MARGIN], [0, 1, _MARGIN]], np.float32)
    try:
        _, to_other = cv2.findTransformECC(inner, whole, start, cv2.MOTION_AFFINE, _REGISTRATION_STEPS, None, 1)  # type: ignore[call-overload]
    except cv2.error:  # They are too unlike to be laid over each other.
        return False
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    overlaid = cv2.warpAffine(whole, to_other, inner.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    squares = (_standardised(inner) - _standardised(overlaid)) ** 2
    difference = float(cv2.blur(squares, (_PATCH, _PATCH)).max()) ** 0.5

    (turn, shift), (other_turn, other_shift) = (similarity_to_template(one.face.landmarks) for one in (probe, other))
    here_xy = TEMPLATE_XY.mean(axis=0)
    there_xy = to_other @ (*(here_xy - _MARGIN), 1)
    sway = abs(turn * ((complex(*here_xy) - shift) / turn - (complex(*there_xy) - other_shift) / other_turn))
    # A large photo may be decoded at a reduced size, which places its face only to half of a reduced pixel.
    imprecision = abs(turn) * max(photo_side // LONG_SIDE - 1, 0) / 2**0.5
    if sway > _MOST_SWAY:  # A copy moves too, if it is resized or cropped.
        return difference < _MOST_IF_MOVED
    return difference < (_SURE_DIFFERENCE if sway > _LEAST_SWAY + imprecision else _MOST_DIFFERENCE)


def _smooth(crop_rgb: np.ndarray) -> np.ndarray:
    """The crop in grey, without the detail that compression and resizing change."""
    return cv2.GaussianBlur(cv2.cvtColor(crop_rgb, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), _BLUR)


def _standardised(grey: np.ndarray) -> np.ndarray:
    return (grey - grey.mean()) / (grey.std() + 1e-6)
