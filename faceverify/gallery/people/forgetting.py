"""`forget`: erasing a person from the gallery and from the sidecars that we wrote."""

from faceverify.errors import FaceVerifyError, UnknownPersonError
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.exchange import regions
from faceverify.gallery.library.search import Searcher
from faceverify.gallery.lookup import PersonKey, located
from faceverify.gallery.places import at_any
from faceverify.gallery.results import Forgetting
from faceverify.gallery.store import Mark, StoredFace, StoredPerson, Transaction
from faceverify.models.calibration import Calibration
from faceverify.reasons import Reason


def plan(bound: BoundStore, key: PersonKey) -> Forgetting:
    pipeline = bound.ready()
    regions.record_earlier_sidecars(bound.store)
    with bound.reading(pipeline) as tx:
        if (person := _person_or_unfinished(tx, key)) is None:
            unfinished = tuple(sorted({record.sidecar for record in regions.to_erase(tx, key.name)}))
            return Forgetting(key.name or str(key.id), key.id, (), unfinished, ())
        to_erase, near = _faces(tx, pipeline.model.calibration, person)
        sidecars = tuple(sorted({record.sidecar for record in regions.written_for(tx, person)}))
        return Forgetting(person.name, person.id, tuple(located(tx, to_erase)), sidecars, tuple(located(tx, near)))


def forget(bound: BoundStore, key: PersonKey, shown: Forgetting | None) -> int:
    """Gives the number of faces erased. Run again after a failure or a kill, it finishes what is left."""
    pipeline, to_erase = bound.ready(), list[StoredFace]()
    regions.record_earlier_sidecars(bound.store)
    with bound.writing(pipeline, long=True) as tx:
        if person := _person_or_unfinished(tx, key):
            to_erase, _ = _faces(tx, pipeline.model.calibration, person)
            if shown is not None:
                seen = {face.face for face in shown.faces}
                to_erase = [face for face in to_erase if face.person or face.id in seen]
            _erase(tx, person, to_erase)
    failures = regions.finish_erasures(bound.store, look_everywhere=True)
    bound.store.scrub()
    if failures:
        listed = ", ".join(f"{sidecar} ({cause})" for sidecar, cause in failures.items())
        message = f"erased from the gallery, but a forgotten name is still in {listed}; mend that and forget again"
        raise FaceVerifyError(message, Reason.UNWRITABLE)
    return len(to_erase)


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
    hits = Searcher(tx, calibration, maybe=True).for_person(person)
    theirs = {face.id: face for face in (*tx.faces.of_person(person.row), *tx.faces.confirmed_for(person.row))}
    theirs |= {hit.face.id: hit.face for hit in hits if not hit.maybe}
    # The same photo may be enrolled under another account too, and then its indexed face stays with that one.
    for other in (twin for twin in tx.faces.twins_of(theirs) if twin.enrolled and twin.person != person.row):
        for twin in tx.faces.twins_of([other.id]):
            if twin.named_by == "twin":
                theirs.pop(twin.id, None)
    return list(theirs.values()), [hit.face for hit in hits if hit.maybe]


def _erase(tx: Transaction, person: StoredPerson, faces: list[StoredFace]) -> None:
    tx.regions.put([record._replace(person=None) for record in regions.written_for(tx, person)])
    tx.erase(person.row, [face.id for face in (*faces, *tx.faces.removed_from(person.row))])
    for face in faces:
        if not at_any(face.place, (other.place for other in tx.faces.in_content(face.hash) if other.person)):
            tx.photos.mark_forgotten(face.hash, Mark(face.place, None))
