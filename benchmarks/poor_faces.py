"""Error rates when both faces of a pair are tiny, blurred, dark or grey. docs/model.md has the results.

--people has one subfolder a person.
"""

import cv2
import numpy as np

from common import options, pair_scores, print_table, subjects_of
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


HARMS = {
    "As they are": lambda rgb: rgb,
    "Grey": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2),
}
HARMS |= {f"Shrunk to {ratio:.0%}": shrunk(ratio) for ratio in (0.3, 0.2)}
HARMS |= {f"Blurred by {sigma} px": blurred(sigma) for sigma in (1.5, 3)}
HARMS |= {f"Dimmed to {gain:.0%}, with noise": dimmed(gain) for gain in (0.3, 0.1)}


def main(given):
    pipeline, labelled, rows = Pipeline(given.model), sampled(given.people, 5)[: given.photos], []
    for name, harm in HARMS.items():
        alter = name, lambda path, harm=harm: as_jpeg(harm(read_photo(path).rgb))
        faces = subjects_of(pipeline, labelled, given.cache, alter)
        scores, _, same = pair_scores(faces)
        accepted = scores >= pipeline.model.calibration.one_to_one().score
        rows.append(
            (name, f"{1 - faces.usable.mean():.1%}", f"{accepted[same].mean():.0%}", f"{accepted[~same].mean():.3%}")
        )
    print_table(["Photos", "No usable face", "True: same", "Strangers: same"], rows)


if __name__ == "__main__":
    main(options(__doc__, "people", "model cache", photos=400))
