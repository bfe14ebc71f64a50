"""What poor light and poor cameras do to a photo."""

import cv2
import numpy as np

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]


def degraded(rgb: np.ndarray, random: np.random.Generator, smallest: float = 0.25) -> np.ndarray:
    """The picture in other light; and at random grey, shrunk, blurred, noisy or heavily compressed."""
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
