"""One against many: naming the faces in a photo, and finding someone among the indexed photos."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.faces.detections import overlaps
from faceverify.faces.finder import Box
from faceverify.faces.pipeline import Seen
from faceverify.gallery.core import Core
from faceverify.gallery.results import Identified, Identity, Match
from faceverify.gallery.roster import as_query
from faceverify.gallery.store import faces, people, photos
from faceverify.gallery.store.database import Db
from faceverify.media.photos import PhotoSource, content_hash, photo_label
from faceverify.models.calibration import Calibration, Threshold
from faceverify.system.workers import Progress

_CENSUS_FAR = 1e-5


def same_place(box: Box, other: Box) -> bool:
    """Whether two boxes in one photo are one face, perhaps found by different detectors."""
    return bool(overlaps(np.array(box), np.array([other]))[0] > 0.4)


def at_any(box: Box, others: Iterable[Box]) -> bool:
    return any(same_place(box, other) for other in others)


def person_query(db: Db, name: str) -> tuple[int, np.ndarray]:
    person = people.require(db, name)
    if (template := people.template(db, person)) is None:
        raise FaceVerifyError(f'"{name}" has no photo left; enrol one')
    return person, as_query(template)


def identify(core: Core, sources: Sequence[PhotoSource], progress: Progress) -> Iterator[Identified]:
    pipeline = core.pipeline()
    model = pipeline.model
    with core.reading(model) as db:
        threshold = model.calibration.among(people.count(db))
    for source, seen in zip(sources, pipeline.see_each(sources, "all", core.workers, progress), strict=True):
        identities: tuple[Identity, ...] = ()
        if isinstance(seen, Seen) and seen.faces:
            content = content_hash(source)
            with core.reading(model) as db:
                identities = _identities(core, db, seen, content, threshold)
        reason = seen.reason if isinstance(seen, PhotoError) else None
        yield Identified(photo_label(source), identities, threshold.similarity, threshold.estimated, reason)


def _identities(core: Core, db: Db, seen: Seen, content: bytes, threshold: Threshold) -> tuple[Identity, ...]:
    ids, scores = core.roster.scores(db, seen.unit_embeddings)
    claims = scores * np.array([[face.problem is None] for face in seen.faces])
    # If the gallery knows this very photo, what the user said about its faces outranks any score.
    stored = faces.in_content(db, content) + faces.in_content(db, content, enrolled=True)
    boxes = np.array([face.box for face in seen.faces])
    for known in stored:
        row = int(overlaps(np.array(known.box), boxes).argmax())
        if same_place(known.box, seen.faces[row].box):
            claims[row, ids == known.person] += 2
            claims[row, np.isin(ids, list(people.ruled_out_people(db, known.id)))] = -np.inf
    column_of: dict[int, int] = {}
    rows, columns = np.nonzero(claims >= threshold.similarity)
    for best in np.argsort(-claims[rows, columns], kind="stable"):
        if rows[best] not in column_of and columns[best] not in column_of.values():
            column_of[rows[best]] = columns[best]
    identities = []
    for row, face in enumerate(seen.faces):
        column = column_of.get(row)
        name = None if column is None else people.name_of(db, int(ids[column]))
        similarity = (scores[row].max() if column is None else scores[row, column]) if len(ids) else None
        identities.append(
            Identity(face.box, name, None if similarity is None else round(float(similarity), 4), face.problem)
        )
    return tuple(identities)


def search_threshold(core: Core, db: Db, calibration: Calibration) -> Threshold:
    return calibration.among(core.index.estimate_people(db, calibration.at(_CENSUS_FAR).similarity))


def search(
    core: Core, db: Db, query: np.ndarray, threshold: Threshold, person: int | None, limit: int | None
) -> list[Match]:
    """Each indexed path that shows the face, best first, with at most one face from each."""
    rejected = people.ruled_out_faces(db, person) if person else set()
    ids, scores = core.index.above(db, query, threshold.similarity)
    score_of = dict(zip(ids.tolist(), scores.tolist(), strict=True))
    confirmed = confirmed_faces(db, person) if person else []
    for face_id, unit_embedding in zip(*faces.embeddings(db, confirmed), strict=True):
        score_of[int(face_id)] = float(unit_embedding @ query)

    stored, certain = faces.by_id(db, score_of), set(confirmed)
    best: dict[bytes, faces.StoredFace] = {}
    for face_id in sorted(score_of, key=lambda face_id: (face_id not in certain, -score_of[face_id])):
        if face_id not in rejected and (person is None or stored[face_id].person in (None, person)):
            best.setdefault(stored[face_id].hash, stored[face_id])
    matches = [
        Match(
            path,
            face.box,
            round(score_of[face.id], 4),
            face.id,
            face.id in certain,
            threshold.similarity,
            threshold.estimated,
        )
        for face in best.values()
        for path in photos.paths_of(db, face.hash)
    ]
    return sorted(matches, key=lambda match: -match.similarity)[:limit]


def confirmed_faces(db: Db, person: int) -> list[int]:
    """The indexed faces that were given this name, directly or by enrolling the same photo."""
    confirmed = []
    for named in faces.of_person(db, person):
        if named.enrolled_from is None:
            confirmed.append(named.id)
        else:
            confirmed += [twin.id for twin in faces.in_content(db, named.hash) if same_place(twin.box, named.box)]
    return confirmed
