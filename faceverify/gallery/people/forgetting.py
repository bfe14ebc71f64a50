"""`forget`: erasing a person from the gallery and from the sidecars that we wrote."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from faceverify.errors import FaceVerifyError, UnknownPersonError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.exchange import regions
from faceverify.gallery.exchange.mentions import Subject, find_mentions
from faceverify.gallery.library.grouping import refresh_groups
from faceverify.gallery.library.inheritance import mark_of
from faceverify.gallery.library.listed import forget_listings
from faceverify.gallery.library.search import Searcher
from faceverify.gallery.lookup import PersonKey, located
from faceverify.gallery.matching.matcher import Matcher
from faceverify.gallery.names import name_digest
from faceverify.gallery.places import at_any
from faceverify.gallery.results import Forgetting
from faceverify.gallery.shown import stale
from faceverify.gallery.store import RegionRecord, StoredFace, StoredPerson, Transaction, despite_others
from faceverify.media.folders import holds_media
from faceverify.models.calibration import Calibration
from faceverify.reasons import Reason


class _Target(NamedTuple):
    person: StoredPerson
    faces: list[StoredFace]
    near: list[StoredFace]
    token: str


def plan(bound: BoundStore, key: PersonKey) -> Forgetting:
    pipeline = bound.ready()
    regions.record_earlier_sidecars(bound.store)
    refresh_groups(bound, pipeline)
    with bound.reading(pipeline) as tx:
        if (target := _target(tx, pipeline, key, None)) is None:
            unfinished = tuple(sorted({record.sidecar for record in regions.to_erase(tx, key.name)}))
            return Forgetting(key.name or str(key.id), key.id, (), unfinished, ())
        subject, faces, near = _subject(tx, target), tuple(located(tx, target.faces)), tuple(located(tx, target.near))
        tagged = tx.photos.of_faces(face.id for face in target.faces if face.named_by == "tag" and face.tag)
        folders = {str(Path(photo.path).parent) for copies in tx.photos.all().values() for photo in copies}
        folders.update(tx.folders.all())
    ours, other_files = find_mentions(bound.store, pipeline, subject, in_photos=True)
    # An unplugged drive cannot be looked through, but its tags named them when they were last read.
    paths, known = [photo.path for photos in tagged.values() for photo in photos], dict[str, bool]()
    named_in = tuple(sorted(other_files + [path for path in paths if not holds_media(Path(path).parent, known)]))
    missing = {Path(folder) for folder in folders if not holds_media(folder, known)}
    unsearched = tuple(sorted(str(folder) for folder in missing if missing.isdisjoint(folder.parents)))
    sidecars = tuple(sorted({record.sidecar for record in (*subject.records, *ours)}))
    return Forgetting(target.person.name, target.person.id, faces, sidecars, near, named_in, target.token, unsearched)


def forget(bound: BoundStore, key: PersonKey, shown: Forgetting | str | None) -> int:
    """Gives the number of faces erased. Run again after a failure or a kill, it finishes what is left."""
    pipeline = bound.ready()
    regions.record_earlier_sidecars(bound.store)
    refresh_groups(bound, pipeline)
    with bound.reading(pipeline) as tx:
        subject = _subject(tx, target) if (target := _target(tx, pipeline, key, shown)) else None
        tx.index.leave_unsaved()
    if subject:
        ours = find_mentions(bound.store, pipeline, subject, in_photos=False).ours  # which may take long, so no lock
        with bound.writing(pipeline, long=True) as tx:
            if target := _target(tx, pipeline, key, shown):
                if target.person.row != subject.row:
                    raise stale(f'"{target.person.name}" has become someone else')
                _erase(tx, target.person, target.faces, ours)
    failures = despite_others(lambda: regions.finish_erasures(bound.store, look_everywhere=True))
    despite_others(bound.store.scrub)
    if failures:
        listed = ", ".join(f"{sidecar} ({cause})" for sidecar, cause in failures.items())
        message = f"erased from the gallery, but a forgotten name is still in {listed}; mend that and forget again"
        raise FaceVerifyError(message, Reason.UNWRITABLE)
    return len(target.faces) if target else 0


def _target(tx: Transaction, pipeline: Pipeline, key: PersonKey, shown: Forgetting | str | None) -> _Target | None:
    """Whom and what to erase, which must be no more than was `shown`. None if only an earlier run's work is left."""
    token = shown.token if isinstance(shown, Forgetting) else shown
    changed = stale(f'"{key.name or key.id}" has changed')
    if (person := key.find(tx) if token else _person_or_unfinished(tx, key)) is None:
        if token:
            raise changed
        return None
    faces, near = _faces(tx, pipeline.model.calibration, person)
    who = _digest(person.name, person.id, sorted(tx.people.uids(person.row)))  # A merge brings another uid.
    present_token = f"{who}-{_digest(sorted(face.id for face in faces))}"
    if isinstance(shown, Forgetting):
        seen = {face.face for face in shown.faces}
        if not shown.token.startswith(who) or any(face.person and face.id not in seen for face in faces):
            raise changed
        faces = [face for face in faces if face.id in seen]
    elif shown is not None and shown != present_token:
        raise changed
    return _Target(person, faces, near, present_token)


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def _subject(tx: Transaction, target: _Target) -> Subject:
    row, template = target.person.row, tx.people.template(target.person.row)
    face_ids, embedding = {face.id for face in target.faces}, template.embedding if template else None
    return Subject(row, _names(tx, target.person), face_ids, embedding, tx.regions.of_person(row))


def _names(tx: Transaction, person: StoredPerson) -> list[str]:
    return [person.name, *(name for _, name in tx.people.former_names(person.row))]


def _person_or_unfinished(tx: Transaction, key: PersonKey) -> StoredPerson | None:
    """None if the person is gone already, but an earlier `forget` left work undone."""
    try:
        return key.require(tx)
    except UnknownPersonError:
        if regions.to_erase(tx, key.name) or tx.needs_scrub():
            return None
        raise


def _faces(
    tx: Transaction, calibration: Calibration, person: StoredPerson
) -> tuple[list[StoredFace], list[StoredFace]]:
    """Those that are named as theirs or that a search for them lists; and the near matches, which stay."""
    hits = Searcher(Matcher(tx, calibration), maybe=True).for_person(person)
    theirs = {face.id: face for face in (*tx.faces.of_person(person.row), *tx.faces.confirmed_for(person.row))}
    theirs |= {hit.face.id: hit.face for hit in hits if not hit.maybe}
    # The same photo may be enrolled under another account too, and then its indexed face stays with that one.
    for other in (twin for twin in tx.faces.twins_of(theirs) if twin.enrolled and twin.person != person.row):
        for twin in tx.faces.twins_of([other.id]):
            if twin.named_by == "twin":
                theirs.pop(twin.id, None)
    return list(theirs.values()), [hit.face for hit in hits if hit.maybe]


def _erase(tx: Transaction, person: StoredPerson, faces: list[StoredFace], unrecorded: list[RegionRecord]) -> None:
    marks, names = [(face.hash, mark_of(tx, face)) for face in faces], _names(tx, person)
    tx.regions.put(unrecorded)
    forget_listings(tx, person.row, names)
    tx.erase(person.row, [face.id for face in (*faces, *tx.faces.removed_from(person.row))])
    tx.faces.shorten_tags(name_digest(name) for name in names if not tx.people.ever_called(name))
    for content_hash, mark in marks:
        if not at_any(mark.place, (other.place for other in tx.faces.in_content(content_hash) if other.person)):
            tx.photos.mark_forgotten(content_hash, mark)
