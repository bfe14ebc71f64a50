"""The endpoints. Photos arrive as bytes and are called by their file or field names; no path or URL is opened."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response

from faceverify.errors import FaceVerifyError
from faceverify.faces import shortcuts
from faceverify.faces.capture import Burst
from faceverify.gallery.results import (
    AuditRecord,
    Enrolment,
    Erasure,
    Forgetting,
    GalleryFace,
    Identified,
    Match,
    Person,
)
from faceverify.reasons import Reason
from faceverify.server import fields as takes
from faceverify.server import monitoring, rights
from faceverify.server.access import Caller
from faceverify.server.collections import Collection, CollectionKey, NamedKey
from faceverify.server.failures import STATUSES, Failure, RequestError, as_request_error, blaming
from faceverify.server.guarded_route import GuardedRoute
from faceverify.server.queues import Operator, PhotoCaller, Reader, Writer, turn
from faceverify.server.replies import PAGED, Detected, Embedded, Health, paged
from faceverify.verification.liveness import Liveness, liveness
from faceverify.verification.verdicts import Verdict
from faceverify.verification.verify import verify as verify_photos

router = APIRouter(
    route_class=GuardedRoute,
    generate_unique_id_function=lambda route: route.name,
    responses={status: {"description": cause, "model": Failure} for status, cause in STATUSES.items()},
)
NoFields = Annotated[takes.Fields, Query()]
Verifier = Annotated[Caller, turn(lambda values: "read" if values.get("b") in (None, [""]) else "photos")]

# Photos


@router.post("/verify")
def verify(caller: Verifier, fields: takes.Verify) -> Verdict:
    """Compare photo `a` with photo `b`, or with an enrolled person. `liveness` checks `a` alone."""
    if (fields.b is None) == (fields.person is None and not fields.id):
        raise RequestError("give either a photo b, or a person or id to compare with")
    pipeline = caller.gallery.pipeline if fields.b is None else caller.pipeline
    with blaming("far"):
        pipeline.model.calibration.one_to_one(fields.far)
    options: dict[str, Any] = {"far": fields.far, "face": fields.face, "liveness": fields.liveness}
    if fields.b is None:
        if fields.face_b:
            raise RequestError("there is no photo b to choose from", field="face_b")
        rights.check_rate(caller.rights, fields.far)
        verdict = caller.gallery.verify(Burst(*fields.a), fields.person, id=fields.id, **options)
        return rights.verdict_for(caller.rights, verdict, fields.person, fields.id)
    return verify_photos(Burst(*fields.a), fields.b, face_b=fields.face_b, workers=1, pipeline=pipeline, **options)


@router.post("/liveness")
def check_liveness(caller: PhotoCaller, fields: takes.CheckLiveness) -> Liveness:
    """Tell a person before the camera from a print or a screen."""
    return liveness(Burst(*fields.photo), face=fields.face, pipeline=caller.pipeline)


@router.post("/detect")
def detect(caller: PhotoCaller, fields: takes.Detect) -> Detected:
    """Find the faces in a photo."""
    return Detected(fields.photo.name, shortcuts.detect(fields.photo, pipeline=caller.pipeline))


@router.post("/embed")
def embed(caller: PhotoCaller, fields: takes.Embed) -> Embedded:
    """Give a unit-length embedding of every face, or of the chosen one."""
    return Embedded.of(caller.pipeline.analyse(fields.photo, fields.face or "all", hashed=False))


@router.post("/enroll")
def enroll(caller: Writer, fields: takes.Enroll) -> list[Enrolment]:
    """Add photos of a person, or replace theirs. Each photo has its own result; check `enrolled`."""
    rights.check_fields(caller.rights, options := dict(fields))
    # If the collection were deleted while the photos are analysed, storing them would make its file again.
    results = caller.gallery.enroll(options.pop("person"), **options, progress=lambda done, total: caller.check_key())
    return [rights.enrolment_for(caller.rights, result, fields.person, fields.id) for result in results]


@router.post("/identify")
def identify(caller: Reader, fields: takes.Identify) -> Identified:
    """Name every enrolled person in a photo, or only the chosen face."""
    rights.check_fields(caller.rights, dict(fields))
    rights.check_rate(caller.rights, fields.far)
    return caller.gallery.identify(
        Burst(*fields.photo), far=fields.far, top=fields.top, face=fields.face or "all", liveness=fields.liveness
    )


@router.post("/search", responses=PAGED)
def search(caller: Reader, fields: takes.Search) -> list[Match]:
    """List the indexed photos of the face in `photo`, or of enrolled people; best first."""
    query = {name: value for name, value in fields if name not in takes.Paged.model_fields}
    return paged(fields, lambda offset, limit: caller.gallery.search(**query, limit=limit and offset + limit)[offset:])


# People


@router.get("/people", responses=PAGED)
def people(caller: Reader, fields: Annotated[takes.People, Query()]) -> list[Person]:
    """List the people in the gallery, by name."""
    return paged(fields, lambda offset, limit: caller.gallery.people(fields.containing, offset=offset, limit=limit))


@router.get("/people/show")
def person(caller: Reader, fields: Annotated[takes.Who, Query()]) -> Person:
    """Give one person."""
    return caller.gallery.person(fields.person, id=fields.id)


@router.get("/people/faces", responses=PAGED)
def faces(caller: Reader, fields: Annotated[takes.Faces, Query()]) -> list[GalleryFace]:
    """List a person's faces, oldest first."""
    return paged(
        fields, lambda offset, limit: caller.gallery.faces_of(fields.person, id=fields.id, offset=offset, limit=limit)
    )


@router.get("/faces/{face}/crop", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def crop(
    caller: Reader, face: Annotated[takes.Number, Path(description="A face's number")], fields: NoFields
) -> Response:
    """Give a stored face, aligned, as a JPEG."""
    if (jpeg := caller.gallery.crop(face)) is None:
        raise RequestError(f"no face {face} in the gallery; list the faces again", Reason.UNKNOWN_FACE)
    return Response(jpeg, media_type="image/jpeg")


@router.post("/people/remove", status_code=204)
def remove(caller: Writer, fields: takes.Remove) -> None:
    """Take faces away from a person."""
    caller.gallery.remove_faces(fields.faces, fields.person, id=fields.id)


@router.post("/people/rename", status_code=204)
def rename(caller: Writer, fields: takes.Rename) -> None:
    """Change a person's name."""
    caller.gallery.rename(fields.person, fields.new_name, id=fields.id)


@router.post("/people/update")
def update(caller: Writer, fields: takes.Update) -> Person:
    """Change a person's ID or metadata."""
    return caller.gallery.update(fields.person, id=fields.id, new_id=fields.new_id, metadata=fields.metadata)


@router.post("/people/merge", status_code=204)
def merge(caller: Writer, fields: takes.Merge) -> None:
    """Give all of a person's faces to another."""
    caller.gallery.merge(fields.person, fields.into, id=fields.id, into_id=fields.into_id, force=fields.force)


@router.post("/people/forget", response_model=Forgetting, responses={204: {"description": "Erased"}})
def forget(caller: Writer, fields: takes.Forget) -> Forgetting | None:
    """Erase a person's name and faces, for good. Only a dry run has a reply."""
    if fields.dry_run:
        return caller.gallery.forget(fields.person, id=fields.id, dry_run=True)
    caller.gallery.forget(fields.person, id=fields.id, shown=fields.shown)
    return None


@router.post("/people/expire")
def expire(caller: Writer, fields: takes.Expire) -> list[Forgetting]:
    """Erase everyone who has not been matched for so long, for good. Gives what was erased, or what would be."""
    return caller.gallery.expire(fields.unused_for, dry_run=fields.dry_run, shown=fields.shown)


# Records


@router.get("/audit", responses=PAGED)
def audit(caller: Reader, fields: Annotated[takes.Audit, Query()]) -> list[AuditRecord]:
    """List recorded decisions and changes, oldest first: all of them, or one person's."""
    which = {"id": fields.id, "after": fields.after, "before": fields.before}
    return paged(fields, lambda offset, limit: caller.gallery.audit(fields.person, **which, offset=offset, limit=limit))


@router.get("/erasures", responses=PAGED)
def erasures(caller: Reader, fields: Annotated[takes.Paged, Query()]) -> list[Erasure]:
    """List the random identifiers of those who were forgotten, to keep apart from your backups."""
    return paged(fields, lambda offset, limit: caller.gallery.erasures(offset=offset, limit=limit))


@router.post("/erasures/apply")
def apply_erasures(caller: Writer, fields: takes.ApplyErasures) -> list[Forgetting]:
    """Erase again those whom a restored backup brought back. Gives what was erased, or what would be."""
    return caller.gallery.apply_erasures(fields.uids, dry_run=fields.dry_run, shown=fields.shown)


# Collections


@router.get("/collections", responses=PAGED)
def collections(
    caller: Annotated[Caller, turn("read", "operator")], fields: Annotated[takes.Paged, Query()]
) -> list[Collection]:
    """List the collections."""
    return paged(fields, lambda offset, limit: caller.collections.listing()[offset:][:limit])


@router.post("/collections")
def create_collection(caller: Operator, fields: takes.NamedCollection) -> CollectionKey:
    """Make an empty collection, and give its key."""
    return caller.collections.create(fields.collection)


@router.get("/collections/keys")
def keys(
    caller: Annotated[Caller, turn("read", "operator")], fields: Annotated[takes.NamedCollection, Query()]
) -> list[NamedKey]:
    """List the names and rights of a collection's keys."""
    return caller.collections.keys(fields.collection)


@router.post("/collections/key")
def replace_key(caller: Operator, fields: takes.NewKey) -> CollectionKey:
    """Give a collection a new key. One that had the same name stops working at once."""
    return caller.collections.replace_key(fields.collection, fields.name, fields.rights)


@router.post("/collections/key/delete", status_code=204)
def delete_key(caller: Operator, fields: takes.OneKey) -> None:
    """Withdraw one of a collection's keys."""
    caller.collections.delete_key(fields.collection, fields.name)


@router.post("/collections/delete", status_code=204)
def delete_collection(caller: Operator, fields: takes.NamedCollection) -> None:
    """Delete a collection's keys and gallery, for good."""
    caller.collections.delete(fields.collection)


# Monitoring


@router.get("/health")
def health(caller: Annotated[Caller, turn("monitor", "anyone")], fields: NoFields) -> Health:
    """Check the models and the gallery: the server's own, or that of the collection whose key is given."""
    try:
        gallery = caller.gallery
        gallery.close()  # An open connection would answer from its cache, whatever has become of the file.
        gallery.ready()
        gallery.info()
        if caller.served and not caller.collection:
            caller.served.listing()
    except FaceVerifyError as error:
        raise as_request_error(error, 503) from error
    return Health("ok")


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(caller: Annotated[Caller, turn("monitor", "operator")], fields: NoFields) -> Response:
    """Give the counts and durations of requests, over all worker processes, as Prometheus text."""
    return Response(monitoring.metrics_text(), media_type="text/plain; version=0.0.4")
