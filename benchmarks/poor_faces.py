"""Error rates when both faces of a pair share a fault. docs/model.md has the results.

--people has one subfolder a person.
"""

import cv2
import numpy as np

from common import options, pair_verdicts, print_table, subjects_of
from faceverify import Pipeline
from faceverify.media.photos import as_jpeg, read_photo
from hard_sets import sampled

random = np.random.default_rng(0)


def shrunk(ratio):
    return lambda rgb: cv2.resize(rgb, None, fx=ratio, fy=ratio, interpolation=cv2.INTER_AREA)


def blurred(sigma):
    return lambda rgb: cv2.GaussianBlur(rgb, (0, 0), sigma)


def dimmed(gain):
    return lambda rgb: (rgb * gain + random.normal(0, 3, rgb.shape)).clip(0, 255).astype(np.uint8)


def through_a_wide_lens(rgb, bend=0.6):
    """Barrel distortion. The middle is magnified 1.4 times, and the usual `bend` halves the corners."""
    half = np.float32(rgb.shape[1::-1]) / 2
    offsets = np.dstack(np.meshgrid(*(np.arange(2 * side, dtype=np.float32) for side in half))) - half
    radii_squared = np.sum((offsets / half) ** 2, axis=2, keepdims=True)
    return cv2.remap(rgb, half + offsets * (0.72 + bend * radii_squared), None, cv2.INTER_LINEAR)


def drawn_at(width):
    return lambda rgb: cv2.resize(rgb, None, fx=width, fy=1, interpolation=cv2.INTER_AREA)


def shaken(rgb):
    return cv2.filter2D(rgb, -1, np.eye(7) / 7)


HARMS = {
    "As they are": lambda rgb: rgb,
    "Grey": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2),
}
HARMS |= {f"Shrunk to {ratio:.0%}": shrunk(ratio) for ratio in (0.3, 0.2)}
HARMS |= {f"Blurred by {sigma} px": blurred(sigma) for sigma in (1.5, 3)}
HARMS |= {f"Dimmed to {gain:.0%}, with noise": dimmed(gain) for gain in (0.3, 0.1)}
HARMS |= {
    "Through a wide lens": through_a_wide_lens,
    "Through a lens that bends twice as much": lambda rgb: through_a_wide_lens(rgb, 1.2),
    "Four times as much": lambda rgb: through_a_wide_lens(rgb, 2.4),
    **{f"Drawn at {width:.0%} of the width": drawn_at(width) for width in (0.6, 0.5, 0.4, 1.8, 2.4)},
    "Shaken by 10 px": shaken,
}


def main(given):
    pipeline, labelled, rows = Pipeline(given.model), sampled(given.people, 5)[: given.photos], []
    for name, harm in HARMS.items():
        alter = name, lambda path, harm=harm: as_jpeg(harm(read_photo(path).rgb))
        faces = subjects_of(pipeline, labelled, given.cache, alter)
        accepted, _, same = pair_verdicts(pipeline.model.calibration, faces)
        rows.append(
            (name, f"{1 - faces.usable.mean():.1%}", f"{accepted[same].mean():.0%}", f"{accepted[~same].mean():.3%}")
        )
    print_table(["Photos", "No usable face", "True: same", "Strangers: same"], rows)


if __name__ == "__main__":
    main(options(__doc__, "people", "model cache", photos=400))
