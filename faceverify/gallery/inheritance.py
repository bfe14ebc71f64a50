"""When a photo is edited in place, what the user said about its faces passes to the new version."""

from faceverify.gallery.matching import at_any
from faceverify.gallery.store import faces, groups, people, photos
from faceverify.gallery.store.database import Db

_SAME_SHOT = 0.85  # one face saved twice scores above this; two photos of one person seldom do


def inherit(db: Db, old_hash: bytes, new: photos.Content) -> list[faces.StoredFace]:
    """Gives the old version's faces that have an heir."""
    heirs = faces.in_content(db, new.hash)
    old = photos.content(db, old_hash)
    if old and old.width and abs(new.width * old.height - new.height * old.width) < 0.01 * new.width * old.height:
        heirs = _without_forgotten(db, old, new, heirs)
    heir_ids, heir_embeddings = faces.embeddings(db, [heir.id for heir in heirs])
    if not len(heir_ids):
        return []
    succeeded = []
    for face in faces.in_content(db, old_hash):
        scores = heir_embeddings @ faces.embeddings(db, [face.id])[1][0]
        if scores.max() < _SAME_SHOT:
            continue
        heir = int(heir_ids[scores.argmax()])
        groups.put_sides(db, heir, groups.sides_of(db, face.id))
        for person in people.rejected_people(db, face.id):
            people.reject(db, heir, person)
        if face.person:
            people.name_faces(db, [heir], face.person)
        succeeded.append(face)
    return succeeded


def retire(db: Db, succeeded: list[faces.StoredFace]) -> None:
    """An old version that is now under no path need not be kept for its names."""
    for face in succeeded:
        if not photos.paths_of(db, face.hash):
            people.unsay(db, face.id)
            photos.ask_for_sweep(db)


def _without_forgotten(
    db: Db, old: photos.Content, new: photos.Content, heirs: list[faces.StoredFace]
) -> list[faces.StoredFace]:
    """A forgotten face left no embedding to recognise it by, so it is known by its place alone."""
    ratio = new.width / old.width
    boxes = [
        (x1 * ratio, y1 * ratio, x2 * ratio, y2 * ratio) for x1, y1, x2, y2 in photos.forgotten_boxes(db, old.hash)
    ]
    forgotten = [heir for heir in heirs if at_any(heir.box, boxes)]
    for heir in forgotten:
        photos.mark_forgotten(db, new.hash, heir.box)
    faces.delete(db, [heir.id for heir in forgotten])
    return [heir for heir in heirs if heir not in forgotten]
