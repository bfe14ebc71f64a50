"""The endpoints. Photos arrive as bytes and are called by their file or field names; no path or URL is opened."""

from typing import Any

from faceverify.errors import FaceVerifyError
from faceverify.faces import shortcuts
from faceverify.faces.capture import Capture
from faceverify.gallery.results import Enrolment, Forgetting, GalleryFace, Identified, Match, Person
from faceverify.reasons import Reason
from faceverify.server import fields as takes
from faceverify.server import monitoring
from faceverify.server.access import Caller
from faceverify.server.collection_folder import Collection, CollectionKey
from faceverify.server.endpoints import Endpoints
from faceverify.server.failures import RequestError, as_request_error, blaming
from faceverify.server.replies import Detected, Embedded, Health, Jpeg, Page, PrometheusText, paged
from faceverify.verification.liveness import Liveness, liveness
from faceverify.verification.verdicts import Verdict
from faceverify.verification.verify import verify as verify_photos

endpoint = ENDPOINTS = Endpoints()

# Photos


@endpoint("POST", "/verify", lambda fields: "read" if fields.b is None else "photos")
def verify(caller: Caller, fields: takes.Verify) -> Verdict:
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
        return caller.gallery.verify(fields.a, fields.person, id=fields.id, **options)
    return verify_photos(fields.a, fields.b, face_b=fields.face_b, workers=1, pipeline=pipeline, **options)


@endpoint("POST", "/liveness", "photos")
def check_liveness(caller: Caller, fields: takes.CheckLiveness) -> Liveness:
    """Tell a person before the camera from a print or a screen."""
    return liveness(Capture(*fields.photo), face=fields.face, pipeline=caller.pipeline)


@endpoint("POST", "/detect", "photos")
def detect(caller: Caller, fields: takes.Detect) -> Detected:
    """Find the faces in a photo."""
    return Detected(fields.photo.name, shortcuts.detect(fields.photo, pipeline=caller.pipeline))


@endpoint("POST", "/embed", "photos")
def embed(caller: Caller, fields: takes.Embed) -> Embedded:
    """Give a unit-length embedding of every face, or of the chosen one."""
    return Embedded.of(caller.pipeline.analyse(fields.photo, fields.face or "all", hashed=False))


@endpoint("POST", "/enroll", "write")
def enroll(caller: Caller, fields: takes.Enroll) -> list[Enrolment]:
    """Add photos of a person, or replace theirs. Each photo has its own result; check `enrolled`."""
    options = dict(fields)
    return caller.gallery.enroll(options.pop("person"), **options)


@endpoint("POST", "/identify", "read")
def identify(caller: Caller, fields: takes.Identify) -> Identified:
    """Name every enrolled person in a photo, or only the chosen face."""
    return caller.gallery.identify(fields.photo, top=fields.top, face=fields.face or "all", liveness=fields.liveness)


@endpoint("POST", "/search", "read")
def search(caller: Caller, fields: takes.Search) -> Page[Match]:
    """List the indexed photos of the face in `photo`, or of enrolled people; best first."""
    query = {name: value for name, value in fields if name not in takes.Paged.model_fields}
    return paged(fields, lambda offset, limit: caller.gallery.search(**query, limit=limit and offset + limit)[offset:])


# People


@endpoint("GET", "/people", "read")
def people(caller: Caller, fields: takes.People) -> Page[Person]:
    """List the people in the gallery, by name."""
    return paged(fields, lambda offset, limit: caller.gallery.people(fields.containing, offset=offset, limit=limit))


@endpoint("GET", "/people/show", "read")
def person(caller: Caller, fields: takes.Who) -> Person:
    """Give one person."""
    return caller.gallery.person(fields.person, id=fields.id)


@endpoint("GET", "/people/faces", "read")
def faces(caller: Caller, fields: takes.Faces) -> Page[GalleryFace]:
    """List a person's faces, oldest first."""
    return paged(
        fields, lambda offset, limit: caller.gallery.faces_of(fields.person, id=fields.id, offset=offset, limit=limit)
    )


@endpoint("GET", "/faces/{face}/crop", "read")
def crop(caller: Caller, fields: takes.Crop) -> Jpeg:
    """Give a stored face, aligned, as a JPEG."""
    if (jpeg := caller.gallery.crop(fields.face)) is None:
        raise RequestError(f"no face {fields.face} in the gallery; list the faces again", Reason.UNKNOWN_FACE)
    return Jpeg(jpeg)


@endpoint("POST", "/people/remove", "write")
def remove(caller: Caller, fields: takes.Remove) -> None:
    """Take faces away from a person."""
    caller.gallery.remove_faces(fields.faces, fields.person, id=fields.id)


@endpoint("POST", "/people/rename", "write")
def rename(caller: Caller, fields: takes.Rename) -> None:
    """Change a person's name."""
    caller.gallery.rename(fields.person, fields.new_name, id=fields.id)


@endpoint("POST", "/people/update", "write")
def update(caller: Caller, fields: takes.Update) -> Person:
    """Change a person's ID or metadata."""
    return caller.gallery.update(fields.person, id=fields.id, new_id=fields.new_id, metadata=fields.metadata)


@endpoint("POST", "/people/merge", "write")
def merge(caller: Caller, fields: takes.Merge) -> None:
    """Give all of a person's faces to another."""
    caller.gallery.merge(fields.person, fields.into, id=fields.id, into_id=fields.into_id, force=fields.force)


@endpoint("POST", "/people/forget", "write")
def forget(caller: Caller, fields: takes.Forget) -> Forgetting | None:
    """Erase a person's name and faces, for good. Only a dry run has a reply."""
    if fields.dry_run:
        return caller.gallery.forget(fields.person, id=fields.id, dry_run=True)
    caller.gallery.forget(fields.person, id=fields.id)
    return None


# Collections


@endpoint("GET", "/collections", "read", "operator")
def collections(caller: Caller, fields: takes.Paged) -> Page[Collection]:
    """List the collections."""
    return paged(fields, lambda offset, limit: caller.collections.listing()[offset:][:limit])


@endpoint("POST", "/collections", "write", "operator")
def create_collection(caller: Caller, fields: takes.NamedCollection) -> CollectionKey:
    """Make an empty collection, and give its key."""
    return caller.collections.create(fields.collection)


@endpoint("POST", "/collections/key", "write", "operator")
def replace_key(caller: Caller, fields: takes.NamedCollection) -> CollectionKey:
    """Give a collection a new key. The old one stops working at once."""
    return caller.collections.replace_key(fields.collection)


@endpoint("POST", "/collections/delete", "write", "operator")
def delete_collection(caller: Caller, fields: takes.NamedCollection) -> None:
    """Delete a collection's key and gallery, for good."""
    caller.collections.delete(fields.collection)


# Monitoring


@endpoint("GET", "/health", "monitor", "anyone")
def health(caller: Caller, fields: takes.Fields) -> Health:
    """Check the models and the gallery: the server's own, or that of the collection whose key is given."""
    try:
        gallery = caller.gallery
        gallery.close()  # An open connection would answer from its cache, whatever has become of the file.
        gallery.ready()
        gallery.info()
        if caller.folder and not caller.collection:
            caller.folder.listing()
    except FaceVerifyError as error:
        raise as_request_error(error, 503) from error
    return Health("ok")


@endpoint("GET", "/metrics", "monitor", "operator")
def metrics(caller: Caller, fields: takes.Fields) -> PrometheusText:
    """Give the counts and durations of requests, over all worker processes, as Prometheus text."""
    return PrometheusText(monitoring.metrics_text())
