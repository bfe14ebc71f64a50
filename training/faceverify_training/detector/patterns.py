"""What is drawn over training pictures: the fine lines of identity cards and scanners."""

import cv2
import numpy as np


def under_lines(rgb: np.ndarray, random: np.random.Generator, spacing: tuple[float, float] = (3, 14)) -> np.ndarray:
    """The picture washed out, under one or two sets of straight or wavy lines that lie `spacing` pixels apart."""
    y, x = np.indices(rgb.shape[:2], np.float32)
    cover = np.full(rgb.shape[:2], random.uniform(0, 0.25), np.float32)
    for _ in range(random.integers(1, 3)):
        angle, period, bend, length, strength = random.uniform(
            (0, spacing[0], 0, 1, 0.15), (np.pi, spacing[1], 1.2, 3, 0.6)
        ).tolist()
        cosine, sine = float(np.cos(angle)) / period, float(np.sin(angle)) / period
        across = x * cosine + y * sine + bend * np.sin((y * cosine - x * sine) / length)
        distance = abs(across - np.rint(across)) * period
        cover += (1 - cover) * strength * np.maximum(1 - distance / max(0.9, period / 8), 0)
    ink = np.full_like(rgb, (random.uniform(0, 1, 3) * 110 + random.uniform(0, 145)).astype(np.uint8))
    return cv2.blendLinear(ink, rgb, cover, 1 - cover)
