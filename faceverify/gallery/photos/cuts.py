"""Finding, in a video that was cut or encoded again, the frames from which its earlier version's faces were taken.

Other frames are sampled after a cut, so a track's best frame is seldom the same twice. The earlier one is still in the
file, though, and the face in it shows which track is that person's. Nothing of it is stored.
"""

import numpy as np

from faceverify.faces.pipeline import Pipeline
from faceverify.faces.search import LONG_SIDE
from faceverify.gallery import shots
from faceverify.gallery.photos.inheritance import Sighting

_EVERY_FRAME = 0.001  # seconds


def sightings_in(pipeline: Pipeline, path: str, signatures: list[bytes], size: shots.Size) -> dict[bytes, Sighting]:
    """Where in the video each signature is found again, if it is. The signatures are from a video of `size`."""
    from faceverify.media.video import sampled_frames

    best: dict[bytes, tuple[float, float, np.ndarray]] = {}
    for time, frame in sampled_frames(path, LONG_SIDE, _EVERY_FRAME):
        for signature in signatures:
            agreement, crop_rgb = shots.in_same_place(signature, size, frame.rgb)
            if agreement >= (best[signature][0] if signature in best else shots.SAME_SHOT):
                best[signature] = agreement, time, crop_rgb
    embeddings = pipeline.model.embed([crop_rgb for _, _, crop_rgb in best.values()])
    return {one: Sighting(best[one][1], embedding) for one, embedding in zip(best, embeddings, strict=True)}
