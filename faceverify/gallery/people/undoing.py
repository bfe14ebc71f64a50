"""`undo`, which takes back the latest step, and `unenroll`, which takes back an enrolment wherever it stands."""

from collections.abc import Iterable

from faceverify.errors import FaceVerifyError
from faceverify.gallery.people.recording import Recorder
from faceverify.gallery.photos.listed import after_undo
from faceverify.gallery.photos.tags import return_tags
from faceverify.gallery.results import Enrolment, Step
from faceverify.gallery.store import Transaction
from faceverify.reasons import Reason


def last_step(tx: Transaction) -> Step | None:
    return None if (latest := tx.journal.latest()) is None else _described(tx, latest)


def steps(tx: Transaction, limit: int | None) -> list[Step]:
    return [_described(tx, step) for step in tx.journal.steps()[:limit]]


def _described(tx: Transaction, step: int) -> Step:
    number, action, person, face_ids, folder = tx.journal.described(step)
    name, exact_id = (person.name, person.id) if person else (None, None)
    return Step(number, action, name, exact_id, tuple(face_ids), folder)


def undo(tx: Transaction, recorder: Recorder, expected: int | None) -> Step:
    step = last_step(tx)
    if expected is not None and expected != (step and step.step):
        raise FaceVerifyError("that change is no longer the latest; look at the gallery again", Reason.STALE)
    if step is None:
        raise FaceVerifyError("there is nothing to undo")
    holder, returning = tx.journal.described(step.step).person, tx.journal.people_deleted(step.step)
    matched_at = tx.retention.dates([holder.row])[holder.row].matched_at if holder else None
    tx.undo(step.step)
    if holder:
        for person in tx.people.by_row(returning).values():
            return_tags(tx, person, holder.row)
            tx.retention.note_match(person.row, matched_at)  # The match may have been either person's.
    if (binding := tx.model.binding()) and binding.calibration:
        after_undo(tx, step.step, binding.calibration)
    recorder.change(tx, "undo", holder)
    return step


def unenroll(tx: Transaction, recorder: Recorder, results: Iterable[Enrolment]) -> int:
    """Delete the faces that these results added, except any that have since been taken from their person."""
    added = tx.faces.by_id(result.face for result in results if result.face and result.code is None)
    faces = {face.row: face.person for face in added.values() if face.enrolled and face.person}
    for person in tx.people.by_row(faces.values()).values():
        recorder.change(tx, "unenroll", person)
    left = dict(faces)
    for step in tx.journal.steps_that_added(faces):
        if (theirs := tx.journal.faces_added(step)) <= faces.keys():
            if tx.journal.is_built_on(step):
                message = "the photos that this enrolment replaced have been changed since; undo that first"
                raise FaceVerifyError(message, Reason.STALE)
            tx.undo(step)
            left = {face_id: person for face_id, person in left.items() if face_id not in theirs}
    # What is left is part of a step, or of one that the journal no longer holds.
    tx.faces.delete(left)
    tx.journal.drop_empty_steps()
    for person in tx.people.by_row(left.values()).values():
        if person.metadata is None and not tx.regions.of_person(person.row):
            tx.journal.drop_if_unused(person.row)
    return len(faces)
