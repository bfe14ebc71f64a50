"""Error rates when both faces of a pair are tiny, blurred, dark or grey. docs/model.md has the results.

--people has one subfolder for each person set aside. The limits in faceverify/faces/quality.py come from the
last column: what the false accepts would be if no face were undecided.
"""

import cv2
import numpy as np

from common import options
from faceverify.faces.align import CROP_SIDE, similarity_to_template
from faceverify.faces.pipeline import Pipeline
from faceverify.faces.quality import contrast_and_sharpness
from faceverify.media.photos import as_jpeg, read_photo
from faceverify.system.files import labelled_photos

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
HARMS |= {f"Shrunk to {ratio:.0%}": shrunk(ratio) for ratio in (0.4, 0.3, 0.22, 0.15)}
HARMS |= {f"Blurred by {sigma} px": blurred(sigma) for sigma in (1.5, 2.5, 3.5, 5)}
HARMS |= {f"Dimmed to {gain:.0%}, with noise": dimmed(gain) for gain in (0.3, 0.15, 0.08, 0.04)}

if __name__ == "__main__":
    given = options(__doc__, "people", "model", photos=1500)
    pipeline = Pipeline(given.model)
    labels, paths = zip(*labelled_photos(given.people)[: given.photos], strict=True)
    originals, upper = [read_photo(path).rgb for path in paths], np.triu_indices(len(paths), 1)
    same = (np.array(labels)[:, None] == np.array(labels))[upper]
    print(
        "| Photos | Frame, contrast, sharpness | Undecided | True accepts | False accepts | With no limits |\n"
        + "| --- " * 6
        + "|"
    )
    for name, harm in HARMS.items():
        sights = list(pipeline.see_each([as_jpeg(harm(rgb)) for rgb in originals], "center"))
        unit_embeddings = np.array([seen.unit_embeddings.sum(axis=0) for seen in sights])
        accepted = (unit_embeddings @ unit_embeddings.T)[upper] >= pipeline.model.calibration.one_to_one().similarity
        found, usable = np.array([(bool(seen.faces), not seen.problem) for seen in sights]).T
        decided, seen_both = np.outer(usable, usable)[upper], np.outer(found, found)[upper]
        measures = [
            (
                CROP_SIDE / abs(similarity_to_template(seen.faces[0].landmarks)[0]),
                *contrast_and_sharpness(seen.crops_rgb[0]),
            )
            for seen in sights
            if seen.faces
        ]
        typical = "{:.0f}, {:.1f}, {:.2f}".format(*np.median(measures or [(0, 0, 0)], axis=0))
        rates = f"{(accepted & decided)[same].mean():.0%} | {(accepted & decided)[~same].mean():.3%}"
        print(f"| {name} | {typical} | {1 - usable.mean():.1%} | {rates} | {accepted[~same & seen_both].mean():.3%} |")
