"""Recognising one shot of a face in an edited file by its pixels, where its embedding is gone or has changed.

A signature is a perceptual hash of the aligned crop, with where the crop lay in the picture. It fits that shot, and
not the person: their other photos score as strangers' do. docs/photo-library.md has the figures.
"""

import functools
import itertools
import struct
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from faceverify.faces.align import similarity_to_template, warp
from faceverify.faces.results import Face
from faceverify.models.embedder import CROP_SIDE

# Among 81,900 pairs of strangers among VGGFace2's and FG-NET's tuning people, the highest agreement was 0.43.
SAME_SHOT = 0.45
_WINDOW, _FREQUENCIES = 96, 24
_MARGIN = (CROP_SIDE - _WINDOW) // 2
# By this much a second alignment of one face may differ from the first.
_SHIFTS, _DEGREES, _SCALES = (-4, -2, 0, 2, 4), (-4, 0, 4), (0.92, 0.96, 1, 1.04, 1.08)
_COSINES = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(_WINDOW) + 0.5) / _WINDOW, dtype=np.float32)
_SHIFTED_COSINES = np.vstack([np.pad(_COSINES, ((0, 0), (_MARGIN + by, _MARGIN - by))) for by in _SHIFTS])
_FRAME = struct.Struct("<4f")
SIGNATURE_BYTES = _FRAME.size + _FREQUENCIES**2 // 8

Size = tuple[int, int]


def signature_of(face: Face, jpeg: bytes) -> bytes:
    turn, shift = similarity_to_template(face.landmarks)
    bits = np.packbits(_signs(_grey(jpeg)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]) > 0)
    return _FRAME.pack(turn.real, turn.imag, shift.real, shift.imag) + bits.tobytes()


def agreements(signatures: Sequence[bytes], size: Size, face: Face, jpeg: bytes, new_size: Size) -> np.ndarray:
    """How well each signature, from a picture of `size`, fits a face in a picture of `new_size`; 1 at most."""
    grey = _grey(jpeg)
    realigned = np.vstack(list(_realigned_signs(grey)))
    to_crop = _matrix(*similarity_to_template(face.landmarks))
    best = []
    for signature in signatures:
        turn, shift, bits = _unpacked(signature)
        # A face on its side is often aligned badly. So the old crop is also looked for where a turn would take it.
        from_window = np.linalg.inv(_matrix(turn, shift - _MARGIN * (1 + 1j)))
        moves = (to_crop @ move @ from_window for move in _turns_and_mirrors(size, new_size))
        windows = [_sampled(grey, move) for move in moves if _lands_in_crop(move)]
        best.append((np.vstack([realigned, *map(_signs, windows)]) @ bits).max() / len(bits))
    return np.array(best)


def in_same_place(signature: bytes, size: Size, rgb: np.ndarray) -> tuple[float, np.ndarray]:
    """How well a signature from a picture of `size` fits the same place in this one, and the crop there."""
    turn, shift, bits = _unpacked(signature)
    crop_rgb = warp(rgb, turn * size[0] / rgb.shape[1], shift, CROP_SIDE)
    window = cv2.cvtColor(crop_rgb, cv2.COLOR_RGB2GRAY)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    return float(_signs(window) @ bits) / len(bits), crop_rgb


def _unpacked(signature: bytes) -> tuple[complex, complex, np.ndarray]:
    a, b, x, y = _FRAME.unpack_from(signature)
    bits = np.unpackbits(np.frombuffer(signature, np.uint8, offset=_FRAME.size))
    return complex(a, b), complex(x, y), bits * np.float32(2) - 1


def _grey(jpeg: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE), np.float32)


def _signs(window: np.ndarray) -> np.ndarray:
    """The signs of a window's lowest DCT coefficients, which brightness, contrast and compression seldom flip."""
    return np.sign(_COSINES @ window @ _COSINES.T).ravel()


def _realigned_signs(grey: np.ndarray) -> Iterator[np.ndarray]:
    """A row of `_signs` for each slightly different alignment, mirrored or not."""
    for degrees, scale in itertools.product(_DEGREES, _SCALES):
        turned = cv2.warpAffine(grey, cv2.getRotationMatrix2D((CROP_SIDE / 2,) * 2, degrees, scale), grey.shape)
        for pixels in (turned, cv2.flip(turned, 1)):
            blocks = (_SHIFTED_COSINES @ pixels @ _SHIFTED_COSINES.T).reshape((len(_SHIFTS), _FREQUENCIES) * 2)
            yield np.sign(blocks).swapaxes(1, 2).reshape(-1, _FREQUENCIES**2)


def _matrix(turn: complex, shift: complex) -> np.ndarray:
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])


@functools.lru_cache(4)
def _turns_and_mirrors(size: Size, new_size: Size) -> list[np.ndarray]:
    """The eight ways of laying one whole picture on the other, each from the old pixels to the new."""
    old, new = (
        np.array([[width, 0, (width - 1) / 2], [0, height, (height - 1) / 2], [0, 0, 1]])
        for width, height in (size, new_size)
    )
    ways = itertools.product(([0, 1, 2], [1, 0, 2]), (1, -1), (1, -1))
    return [new @ np.diag([x, y, 1])[rows] @ np.linalg.inv(old) for rows, x, y in ways]


def _lands_in_crop(move: np.ndarray) -> bool:
    x, y, _ = move @ (_WINDOW / 2, _WINDOW / 2, 1)
    return bool(0 < x < CROP_SIDE and 0 < y < CROP_SIDE)


def _sampled(grey: np.ndarray, move: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grey, move[:2], (_WINDOW, _WINDOW), flags=flags, borderMode=cv2.BORDER_REPLICATE)
