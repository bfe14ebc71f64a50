"""Made-up faces: a real face's box and crop, with an embedding whose scores against the others are known."""

import itertools
from dataclasses import replace

import numpy as np

from faceverify.gallery.crops import new_faces
from faceverify.gallery.store import Content, IndexedPhoto
from helpers import embedding_size


class Maker:
    def __init__(self, gallery, real):
        self.gallery, self._real, self._numbers = gallery, real, itertools.count()
        size = embedding_size()
        self._axes = iter(np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0].astype(np.float32))

    def face(self, *parts):
        """A unit embedding with these (embedding, weight) parts. The rest of it resembles no other face."""
        shared = sum((embedding * weight for embedding, weight in parts), np.float32(0))
        return (shared + next(self._axes) * np.sqrt(1 - np.sum(shared**2))).astype(np.float32)

    def like(self, embedding, score):
        return self.face((embedding, score))

    def photo(self, *embeddings, **face):
        """`face` holds fields of `Face`, such as a `hindrance`."""
        number = next(self._numbers)
        faces = [
            replace(self._real.faces[0], box=(100.0 * row, 0.0, 100.0 * row + 90, 90.0), **face)
            for row in range(len(embeddings))
        ]
        found = {"faces": faces, "crops_rgb": self._real.crops_rgb * len(faces), "embeddings": np.array(embeddings)}
        return replace(self._real, photo=f"/made/{number}", path=f"/made/{number}", hash=number.to_bytes(32), **found)

    def indexed(self, *embeddings, **face):
        """The photo, and the numbers of its faces."""
        photo, pipeline = self.photo(*embeddings, **face), self.gallery.pipeline
        with self.gallery._bound.transaction(pipeline, "create") as tx:
            tx.folders.add("/made")
            tx.photos.put_content(Content(photo.hash, 900, 90, pipeline.detector.fingerprint, 60))
            tx.photos.put(IndexedPhoto(photo.path, photo.hash, "", None), fresh=False)
            return photo, tx.faces.add(photo.hash, new_faces(photo))

    def enroll(self, name, *embeddings, **options):
        return self.gallery.enroll(name, [self.photo(one) for one in embeddings], **options)

    def crowd(self, count, *parts):
        people = [self.face(*parts) for _ in range(count)]
        for embedding in people:
            self.enroll(f"person {next(self._numbers)}", embedding, force=True)
        return people

    def who(self, embedding, **options):
        return self.gallery.identify(self.photo(embedding), **options).faces[0]

    def listed(self, name):
        return {match.face for match in self.gallery.search(person=name)}

    def guesses(self, photo):
        return [face.guess and face.guess.person for face in self.gallery.faces_in(photo.path)]

    def found_by(self, photo):
        return {match.face for match in self.gallery.search(photo)}
