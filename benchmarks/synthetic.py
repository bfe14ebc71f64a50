"""Large galleries without the photos. The embeddings are synthetic: ten faces a person, 0.6 alike."""

import numpy as np

from faceverify import Face, Gallery
from faceverify.gallery.store import faces, people, photos
from faceverify.models.embedder import unit_length

FACE = Face((10.0, 10.0, 60.0, 70.0), ((20.0, 30.0),) * 5, 0.9, None)


def synthetic_gallery(path, count, enrolled=0, jpeg=b""):
    gallery, random = Gallery(path), np.random.default_rng(0)
    model = gallery.pipeline.model
    for start in range(0, count, 10_000):
        centres = random.normal(size=(1000, model.dimension)).repeat(10, axis=0)
        unit_embeddings = unit_length(centres + random.normal(0, 0.8, centres.shape)).astype(np.float32)
        with gallery._core.writing(model, create=True) as db:
            for number, embedding in enumerate(unit_embeddings, start):
                digest, new = number.to_bytes(32), faces.NewFace(FACE, embedding, jpeg)
                photos.add_content(db, photos.Content(digest, 100, 100, 1, None))
                photos.put(db, f"/synthetic/{number:07}.jpg", photos.Indexed(digest, "", False))
                faces.add(db, digest, new)
                if number % 10 == 0 and number < 10 * enrolled:
                    person = people.find_or_add(db, f"Person {number // 10}")
                    people.name_faces(db, [faces.add(db, digest, new, "/synthetic/portrait.jpg")], person)
    return gallery
