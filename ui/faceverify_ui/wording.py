"""Reason codes and errors as sentences for someone who is looking at a page, not at a terminal."""

import logging
from collections.abc import Sequence

from faceverify import Face, FaceVerifyError, PhotoError, Reason
from faceverify.gallery.people.checks import DuplicateError
from faceverify.gallery.results import Enrolment, Step
from faceverify.reasons import sentence
from faceverify.system.text import counted
from faceverify_ui.who import Who

FORCEABLE = (Reason.UNLIKE_PERSON, Reason.DUPLICATE, Reason.COVERED, Reason.TURNED)

# The library's own messages for these speak of face numbers and options.
_ERRORS = {
    Reason.UNLIKE_PERSON: (
        "Nothing was changed: these faces do not look like one person, are side by side in a photo, "
        "or you said they are not one."
    ),
    Reason.UNKNOWN_FACE: "Nothing was changed: those faces were altered elsewhere. The page now shows them afresh.",
    Reason.STALE: "Nothing was changed: what you saw was altered elsewhere. The page now shows it afresh.",
    Reason.UNKNOWN_PERSON: "That person is no longer in the gallery. They may have been renamed, merged or forgotten.",
    Reason.AMBIGUOUS_NAME: "Several people have that name. Choose one by their ID, which the People page shows.",
}
_BRIEFLY = {
    Reason.TOO_SMALL: "Too small",
    Reason.TOO_BLURRED: "Too blurred",
    Reason.TOO_DARK: "Too dark",
    Reason.DISTORTED: "Distorted",
    Reason.COVERED: "Partly covered",
    Reason.TURNED: "Turned away",
    Reason.NOT_LIVE: "A print or a screen",
    Reason.LIVENESS_UNCERTAIN: "Perhaps a picture",
    Reason.TOO_TIGHT: "Too close",
    Reason.REPLAYED: "A copy of another photo",
    Reason.LOOK_ALIKE: "Two people fit",
}
_SKIPPED = {Reason.FOLDER_MISSING: "Missing or empty, as if its drive were unplugged. Its photos are kept."}
_STEPS = {
    "enroll": "Enrolled {faces}",
    "name": "Named {faces}",
    "reject": "Rejected faces",
    "remove": "Removed {faces}",
    "split": "Split a group",
    "ignore": "Ignored {faces}",
    "restore": "Stopped ignoring {faces}",
    "rename": "Changed a name",
    "update": "Changed an ID or metadata",
    "merge": "Merged two people",
    "remove_folder": "Removed a folder",
}


def what_was_done(step: Step) -> str:
    about = f"{step.person}, ID {step.id}" if step.id else step.person or step.folder
    return _STEPS[step.action].format(faces=counted(len(step.faces), "face")) + (f" ({about})." if about else ".")


def as_sentence(text: str | None) -> str:
    return f"{text[:1].upper()}{text[1:]}." if text else ""


def advice(code: Reason) -> str:
    return as_sentence(sentence(code))


def briefly(code: Reason | None) -> str:
    return _BRIEFLY.get(code, code.replace("_", " ").capitalize()) if code else ""


def liveness_of(faces: Sequence[Face]) -> str:
    """The note beside an answer that says whether these faces were checked for liveness."""
    if all(face.frames is None for face in faces):
        return camera_liveness(False)
    passed = sum(bool(face.live) for face in faces)
    if len(faces) > 1:
        return f"Liveness checked: {passed} of {len(faces)} faces passed."
    return f"Liveness checked: {'passed' if passed else 'not passed'}."


def camera_liveness(checked: bool) -> str:
    return "Liveness is checked." if checked else "Liveness not checked: a print or a screen would pass."


def why_refused(result: Enrolment) -> str:
    if result.code in FORCEABLE:
        return as_sentence(sentence(result.code, person=result.candidate and result.candidate.person))
    return _ERRORS.get(result.code or Reason.INVALID) or as_sentence(result.reason)


def why_skipped(code: Reason, reason: str) -> str:
    return _SKIPPED.get(code) or as_sentence(reason)


def explain(error: Exception) -> str:
    if isinstance(error, PhotoError):
        return f"{error}."
    if isinstance(error, DuplicateError):
        return f"Nothing was changed: these faces match {Who.of(error.candidate)} at {error.candidate.similarity:.2f}."
    if isinstance(error, FaceVerifyError):
        return _ERRORS.get(error.code) or as_sentence(str(error))
    logging.getLogger(__name__).error("Unexpected failure", exc_info=error)
    return "Something went wrong. Try again; the terminal that runs faceverify has the details."


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}"
