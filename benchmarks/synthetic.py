"""Large galleries without the photos. The embeddings are synthetic: ten faces a person, 0.6 alike.

Faces cannot be made up through the public interface, so this alone among the benchmarks writes to the store.
"""

import numpy as np

from faceverify import Face, Gallery
from faceverify.gallery.store import Content, IndexedPhoto, Labels, NewFace
from faceverify.models.embedder import CROP_SIDE, unit_length

FACE = Face((10.0, 10.0, 60.0, 70.0), ((20.0, 30.0),) * 5, 0.9)
_PEOPLE_AT_ONCE = 1000


def synthetic_gallery(path, count, enrolled=0, jpeg=b""):
    """With `count` indexed faces, and `enrolled` people called "Person 0" and so on.

    The photos are dated from 2010 to 2019. Of each person's ten, the first also shows the next person.
    """
    gallery, random = Gallery(path), np.random.default_rng(0)
    pipeline = gallery.pipeline
    size = pipeline.model.embed([np.zeros((CROP_SIDE, CROP_SIDE, 3), np.uint8)]).shape[1]
    for first in range(0, max(count // 10, enrolled), _PEOPLE_AT_ONCE):
        centres = random.normal(size=(_PEOPLE_AT_ONCE, 1, size))
        embeddings = unit_length(centres + random.normal(0, 0.8, (_PEOPLE_AT_ONCE, 11, size))).astype(np.float32)
        with gallery._bound.transaction(pipeline, "create") as tx:
            tx.folders.add("/synthetic")
            labels = {}
            for person, theirs in enumerate(embeddings, first):
                for number in range(10 * person, min(10 * person + 10, count)):
                    photo = number - 19 if number % 10 == 9 and person else number
                    digest = photo.to_bytes(32)
                    tx.photos.put_content(Content(digest, 100, 100, pipeline.detector.fingerprint, 60))
                    taken = f"{2010 + photo % 10}-06-01T12:00:00"
                    tx.photos.put(IndexedPhoto(f"/synthetic/{photo:07}.jpg", digest, "", taken), fresh=False)
                    tx.faces.add(digest, [NewFace(FACE, theirs[number % 10], jpeg)])
                if person < enrolled:
                    (face,) = tx.faces.add(
                        person.to_bytes(31), [NewFace(FACE, theirs[10], jpeg)], "/synthetic/portrait.jpg"
                    )
                    labels[face] = Labels(tx.people.add(f"Person {person}").row)
            tx.labels.put(labels)
    return gallery


def with_faces_found(path, pictures, people, jpeg=b""):
    """A gallery that has looked at these pictures already. Each is its files' hashes, and the people whom it shows."""
    gallery, random = Gallery(path), np.random.default_rng(0)
    pipeline = gallery.pipeline
    size = pipeline.model.embed([np.zeros((CROP_SIDE, CROP_SIDE, 3), np.uint8)]).shape[1]
    centres = random.normal(size=(people, size))
    with gallery._bound.transaction(pipeline, "create") as tx:
        for digests, shown in pictures:
            embeddings = unit_length(centres[shown] + random.normal(0, 0.8, (len(shown), size))).astype(np.float32)
            for digest in digests:
                tx.photos.put_content(Content(digest, 100, 100, pipeline.detector.fingerprint, pipeline.smallest_face))
                tx.faces.add(digest, [NewFace(FACE, embedding, jpeg) for embedding in embeddings])
    return gallery
