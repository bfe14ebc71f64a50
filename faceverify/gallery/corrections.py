"""The user's word on people and faces: rename, merge, reject, forget."""

from faceverify.errors import FaceVerifyError
from faceverify.gallery.core import Core
from faceverify.gallery.matching import confirmed_faces, same_place, search_threshold
from faceverify.gallery.names import clean_name
from faceverify.gallery.roster import as_query
from faceverify.gallery.store import faces, groups, people, photos
from faceverify.gallery.store.database import Db, meta, set_meta, start_generation
from faceverify.models.calibration import DEFAULT_FAR
from faceverify.models.model import Model


def rename(db: Db, name: str, new_name: str) -> None:
    person = people.require(db, name)
    if people.find(db, new_name) not in (None, person):
        raise FaceVerifyError(f'"{new_name}" is already in the gallery; merge the two, or choose another name')
    people.rename(db, person, clean_name(new_name))


def merge(db: Db, name: str, into: str) -> None:
    person, other = people.require(db, name), people.require(db, into)
    if person == other:
        raise FaceVerifyError(f'"{name}" and "{into}" are already one person')
    theirs = [face for face in faces.of_person(db, other) if face.enrolled_from is not None]
    for face in faces.of_person(db, person):
        if face.enrolled_from is not None and any(
            face.hash == twin.hash and same_place(face.box, twin.box) for twin in theirs
        ):
            faces.delete(db, [face.id])
    people.merge(db, person, other)


def reject(db: Db, face_id: int, name: str | None) -> None:
    """The face is not `name`; with no name, it is not who it was named as, or not one of its group."""
    face = faces.by_id(db, [face_id]).get(face_id)
    if face is None:
        raise FaceVerifyError(f"no face {face_id} in the gallery; list the faces again")
    person = people.require(db, name) if name is not None else face.person
    if person is None:
        fellows = groups.fellows(db, face_id)
        if not fellows:
            raise FaceVerifyError(f"face {face_id} has no name and no group; say which person it is not")
        groups.split(db, [fellow for fellow in fellows if fellow != face_id], [face_id])
        return
    people.reject(db, face_id, person)
    if face.enrolled_from is not None and face.person == person:
        faces.delete(db, [face_id])


def forget(core: Core, name: str) -> int:
    """Erase a person, with every face that was named as them or looks like them. Gives the number of faces."""
    model = core.pipeline().model
    with core.writing(model) as db:
        person = people.require(db, name)
        theirs = [face.id for face in faces.of_person(db, person)] + confirmed_faces(db, person)
        doomed = faces.by_id(db, theirs + _lookalikes(core, db, model, person, theirs))
        erased = [face for face in doomed.values() if face.person in (None, person)]
        for face in erased:
            if face.enrolled_from is None:
                photos.mark_forgotten(db, face.hash, face.box)
        paths = {path for face in erased for path in photos.paths_of(db, face.hash)}
        has_sidecars = meta(db, "wrote_sidecars")
        faces.delete(db, [face.id for face in erased])
        people.delete(db, person)
        photos.ask_for_sweep(db)
        photos.sweep(db)
        start_generation(db)
        set_meta(db, "needs_scrub", 1)
    core.database.scrub()
    if has_sidecars:
        from faceverify.gallery.xmp import write_sidecars

        write_sidecars(core, only=paths)
    return len(erased)


def _lookalikes(core: Core, db: Db, model: Model, person: int, theirs: list[int]) -> list[int]:
    """Unnamed faces that are probably this person's, by a looser test than a search's.

    A face left behind breaks the promise, so the threshold allows for about one stranger's face in the gallery.
    """
    if (template := people.template(db, person)) is None:
        return []
    loose = model.calibration.at(min(DEFAULT_FAR, 1 / max(1, faces.count_searchable(db)))).similarity
    strict = search_threshold(core, db, model.calibration).similarity
    query = as_query(template)
    found = set(core.index.above(db, query, min(loose, strict))[0].tolist())
    for unit_embedding in faces.embeddings(db, theirs[:: 1 + len(theirs) // 50])[1]:
        found.update(core.index.above(db, unit_embedding, strict)[0].tolist())
    ids, unit_embeddings = faces.embeddings(db, found - people.ruled_out_faces(db, person))
    if not len(ids):
        return []
    # A face that is more like another enrolled person stays theirs.
    others, scores = core.roster.scores(db, unit_embeddings)
    rival = scores[:, others != person].max(axis=1, initial=-1)
    return ids[(rival < strict) | (rival <= unit_embeddings @ query + 1e-4)].tolist()
