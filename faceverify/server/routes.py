"""The endpoints. Photos arrive as uploaded bytes and are called by their file names; no path or URL is opened."""

import os
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Request, UploadFile

from faceverify import verification
from faceverify.errors import FaceVerifyError
from faceverify.faces import pipeline
from faceverify.faces.finder import Box, Face
from faceverify.gallery.gallery import Gallery
from faceverify.gallery.results import Enrolment, Identified, Match, Person
from faceverify.media.photos import NamedBytes
from faceverify.verification import Verdict

router = APIRouter()


async def _gallery(request: Request) -> Gallery:
    return request.app.state.gallery


Opened = Annotated[Gallery, Depends(_gallery)]
Name = Annotated[str, Form(description="An enrolled person's name")]
MaybeName = Annotated[str | None, Form(description="An enrolled person's name")]
Choice = Annotated[Literal["largest", "center"] | None, Form(description="Which face to use when there are several")]


@dataclass(frozen=True)
class Detected:
    photo: str
    faces: list[Face]


@dataclass(frozen=True)
class EmbeddedFace:
    box: Box
    embedding: list[float]
    problem: str | None


@dataclass(frozen=True)
class Embedded:
    photo: str
    model: str
    faces: list[EmbeddedFace]


def _photo(upload: UploadFile) -> NamedBytes:
    return NamedBytes(upload.file.read(), upload.filename or "upload")


@router.get("/health")
async def health() -> dict[str, str]:
    """Say that the server is up."""
    return {"status": "ok"}


@router.post("/verify")
def verify(
    gallery: Opened,
    a: UploadFile,
    b: UploadFile | None = None,
    person: MaybeName = None,
    far: Annotated[float | None, Form(description="The false-accept rate; 0.001 unless given")] = None,
    face: Choice = None,
) -> Verdict:
    """Compare photo `a` with photo `b`, or with an enrolled `person`."""
    if b is None and person is not None:
        return gallery.verify(_photo(a), person, far=far, face=face)
    if b is None or person is not None:
        raise FaceVerifyError("give either a photo b or a person to compare with")
    used = gallery.pipeline
    return verification.verify(
        _photo(a), _photo(b), far=far, face=face, model=used.model_folder, detector=used.detector_file
    )


@router.post("/detect")
def detect(gallery: Opened, photo: UploadFile) -> Detected:
    """Find the faces in a photo."""
    named = _photo(photo)
    return Detected(named.name, pipeline.detect(named, detector=gallery.pipeline.detector_file))


@router.post("/embed")
def embed(gallery: Opened, photo: UploadFile, face: Choice = None) -> Embedded:
    """Give a unit-length embedding of every face, or of the chosen one."""
    named, used = _photo(photo), gallery.pipeline
    seen = used.see(named, face or "all")
    pairs = zip(seen.faces, seen.unit_embeddings.tolist(), strict=True)
    return Embedded(
        named.name, used.model.fingerprint, [EmbeddedFace(found.box, values, found.problem) for found, values in pairs]
    )


@router.post("/enroll")
def enroll(
    gallery: Opened,
    person: Name,
    photos: list[UploadFile],
    face: Choice = None,
    force: Annotated[bool, Form(description="Accept a face unlike the person's others, or like another's")] = False,
) -> list[Enrolment]:
    """Add photos of a person. Each has its own result; check `enrolled`."""
    return gallery.enroll(person, map(_photo, photos), face=face, force=force)


@router.post("/identify")
def identify(gallery: Opened, photo: UploadFile) -> Identified:
    """Name every enrolled person in a photo."""
    return gallery.identify(_photo(photo))


@router.post("/search")
def search(
    gallery: Opened,
    photo: UploadFile | None = None,
    person: MaybeName = None,
    face: Choice = None,
    limit: Annotated[int | None, Form(ge=1, le=100_000, description="List only the best so many")] = None,
) -> list[Match]:
    """List the indexed photos of the face in `photo`, or of an enrolled `person`; best first."""
    matches = gallery.search(_photo(photo) if photo else None, person=person, face=face, limit=limit)
    # A path that is not valid UTF-8 has no form in JSON.
    return [replace(match, photo=os.fsencode(match.photo).decode(errors="backslashreplace")) for match in matches]


@router.get("/people")
def people(gallery: Opened) -> list[Person]:
    """List everyone in the gallery."""
    return gallery.people()


@router.post("/people/rename", status_code=204)
def rename(gallery: Opened, person: Name, new_name: Annotated[str, Form()]) -> None:
    """Change a person's name."""
    gallery.rename(person, new_name)


@router.post("/people/merge", status_code=204)
def merge(gallery: Opened, person: Name, into: Name) -> None:
    """Give all of a person's faces to another."""
    gallery.merge(person, into)


@router.post("/people/forget", status_code=204)
def forget(gallery: Opened, person: Name) -> None:
    """Erase a person's name and faces, for good."""
    gallery.forget(person)
