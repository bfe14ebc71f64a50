"""Random changes that keep a face's identity."""

import cmath

import cv2
import numpy as np

from faceverify.faces.align import warp
from faceverify.models.embedder import CROP_SIDE

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]


def varied_face(crop_rgb: np.ndarray, random: np.random.Generator, jitter: float = 1.0) -> np.ndarray:
    """The same face as another camera, frame and detector might have given it."""
    mirror, cut, cover = random.random(3)
    if mirror < 0.5:
        crop_rgb = cv2.flip(crop_rgb, 1)
    zoom, tilt, right, down = jitter * random.normal(0, (0.025, 0.03, 1.2, 1.2))
    turn, centre = cmath.exp(complex(zoom, tilt)), complex(56, 68)
    crop_rgb = warp(degraded(crop_rgb, random), turn, centre * (1 - turn) + complex(right, down), CROP_SIDE)
    if cut < 0.1:
        left, top, right, bottom = random.integers(1, (24, 30, 24, 10))
        crop_rgb[:top] = crop_rgb[-bottom:] = crop_rgb[:, :left] = crop_rgb[:, -right:] = 0
    if cover < 0.08:
        x, y, width, height = random.integers((0, 0, 10, 10), (96, 96, 44, 36))
        crop_rgb[y : y + height, x : x + width] = random.integers(256, size=3)
    return crop_rgb


def degraded(rgb: np.ndarray, random: np.random.Generator, smallest: float = 0.25) -> np.ndarray:
    """Other light and, now and then, no colour, few pixels, blur, a dim sensor's noise or heavy JPEG."""
    relight, grey, shrink, blur, dim, compress = random.random(6)
    height, width = rgb.shape[:2]
    if relight < 0.6:
        curves = _LEVELS ** np.exp(random.normal(0, 0.2)) * np.exp(random.normal(0, 0.06, 3) + random.normal(0, 0.12))
        rgb = cv2.LUT(rgb, (255 * curves.clip(0, 1)).astype(np.uint8)[None])
    if grey < 0.1:
        rgb = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if blur < 0.04:
        rgb = cv2.blur(rgb, [int(side) for side in 2 * random.integers(0, 1 + round(0.75 / smallest), 2) + 1])
    if shrink < 0.12:
        ratio = random.uniform(smallest, 0.7)
        rgb = cv2.resize(rgb, None, fx=ratio, fy=ratio, interpolation=cv2.INTER_AREA)
    if dim < 0.06:
        noise = random.integers(0, random.integers(3, 14), rgb.shape, np.uint8)
        rgb = cv2.addWeighted(rgb, random.uniform(0.2, 0.7), noise, 1, 0)
    if compress < 0.08:
        encoded = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(20, 70))])[1]
        rgb = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return rgb if rgb.shape[:2] == (height, width) else cv2.resize(rgb, (width, height))
