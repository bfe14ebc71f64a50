"""What goes wrong in a request, as a status and a typed reply."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from faceverify.errors import FaceVerifyError, GalleryError, ModelError, PhotoError
from faceverify.reasons import Reason
from faceverify.system.text import printable

STATUSES = {
    400: "An unreadable photo, or a value that cannot be used",
    401: "No token, or a wrong one",
    403: "Another site's page, or a key without the right to this",
    404: "An unknown person, face, collection or key",
    408: "The request's body stopped arriving",
    409: "A conflict with what is stored, or a gallery that is locked, damaged or read-only",
    413: "Too many bytes or files",
    415: "A body that is neither a form nor JSON",
    422: "A missing, unknown or malformed field",
    500: "A fault in the server",
    503: "The queue is full, or the database cannot be reached; for /health, the gallery or a model cannot be used",
}
NOT_TEXT = "expected a string in UTF-8, or in the charset that its Content-Type names"
_STATUS_OF = {
    Reason.UNAUTHORIZED: 401,
    Reason.FORBIDDEN: 403,
    **dict.fromkeys((Reason.UNKNOWN_PERSON, Reason.UNKNOWN_FACE, Reason.UNKNOWN_COLLECTION, Reason.NOT_FOUND), 404),
    **dict.fromkeys((Reason.AMBIGUOUS_NAME, Reason.CONFLICT, Reason.UNLIKE_PERSON, Reason.UNWRITABLE), 409),
    Reason.STALE: 409,
    Reason.TOO_LARGE: 413,
    Reason.INTERNAL: 500,
    Reason.OVERLOADED: 503,
    Reason.UNAVAILABLE: 503,
}
# The library's own sentences for these name the server's files.
_WITHOUT_PATHS = {
    Reason.NO_GALLERY: "the gallery is missing; the server's operator must restore it",
    Reason.BAD_GALLERY: "the gallery is damaged or of another kind; the server's operator must restore it",
    Reason.BAD_MODEL: "the gallery's model cannot be used; the server's operator must restore it, or migrate",
    Reason.READ_ONLY: "the gallery cannot be changed; the server's operator must make it writable",
    Reason.UNWRITABLE: "the server's disk is full or failed; its operator must check it",
    Reason.UNAVAILABLE: "the database cannot be reached; try again shortly",
    Reason.BUSY: "the gallery is locked by other work; try again",
}


@dataclass(frozen=True)
class Failure:
    """`error` is one line for people, and `code` is for programs. `field` is the one at fault, if that is known."""

    error: str
    code: Reason
    field: str | None


class RequestError(FaceVerifyError):
    def __init__(
        self, message: str, code: Reason = Reason.INVALID, field: str | None = None, status: int | None = None
    ) -> None:
        super().__init__(f"{field}: {message}" if field else message, code)
        self.field, self.status = field, status or _STATUS_OF.get(code, 400)

    @property
    def failure(self) -> Failure:
        return Failure(printable(str(self)), self.code, self.field and printable(self.field))

    @property
    def headers(self) -> Mapping[str, str]:
        if self.code in (Reason.OVERLOADED, Reason.BUSY, Reason.UNAVAILABLE):
            return {"Retry-After": "1"}
        return {"WWW-Authenticate": "Bearer"} if self.code == Reason.UNAUTHORIZED else {}


def malformed(message: str, field: str | None = None) -> RequestError:
    return RequestError(message, field=field and field[:100], status=422)


def overloaded() -> RequestError:
    return RequestError("the server has too many requests waiting; try again shortly", Reason.OVERLOADED)


def first_fault(faults: Sequence[Any]) -> RequestError:
    """The error to report, from the faults that FastAPI's validation found."""
    fault = next((fault for fault in faults if fault["type"] == "string_unicode"), faults[0])
    message = NOT_TEXT if fault["type"] == "string_unicode" else fault["msg"][:1].lower() + fault["msg"][1:]
    return malformed(message, next(iter(fault["loc"][1:]), None))


class UploadName(str):
    """An upload's file name, which also knows its field: browsers call every captured photo "blob"."""

    field: str


def as_request_error(error: FaceVerifyError, status: int | None = None) -> RequestError:
    if isinstance(error, RequestError):
        return error
    if isinstance(error, GalleryError | ModelError):
        message = _WITHOUT_PATHS.get(error.code, _WITHOUT_PATHS[Reason.BAD_GALLERY])
        return RequestError(message, error.code, status=status or _STATUS_OF.get(error.code, 409))
    if isinstance(error, PhotoError) and isinstance(error.photo, UploadName):
        field = error.photo.field
        return RequestError(error.reason if error.photo == field else str(error), error.code, field)
    return RequestError(str(error), error.code, status=status)


@contextmanager
def blaming(field: str | None) -> Iterator[None]:
    """Add the field's name to any error that the library raises in this block."""
    try:
        yield
    except FaceVerifyError as error:
        raise RequestError(str(error), error.code, field) from error
